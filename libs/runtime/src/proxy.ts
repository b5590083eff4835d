import { BlockList, isIP } from 'node:net';

/** What is never sent to a proxy, written as entries of NO_PROXY. */
const LOOPBACK = ['127.0.0.0/8', '::1'];

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

function isInNetwork(address: string, network: string, prefix: string | undefined): boolean {
  const width = isIP(network) === 6 ? 128 : 32;
  const bits = Number(prefix ?? width);
  if (isIP(address) !== isIP(network) || bits > width) return false;
  const list = new BlockList();
  list.addSubnet(network, bits, familyOf(network));
  return list.check(address, familyOf(address));
}

/** Whether one entry of NO_PROXY covers a host. A malformed entry covers none. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, bracketed, plain, onlyPort] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  if (onlyPort !== undefined && onlyPort !== port) return false;
  const name = bracketed ?? plain ?? entry;
  const [, network = '', prefix] = /^([^/%]+)(?:\/(\d+))?$/.exec(name) ?? [];
  if (isIP(network)) return isInNetwork(host, network, prefix);
  if (name === '' || isIP(host)) return false;
  return /^\*?\./.test(name) ? host.endsWith(name.replace(/^\*/, '')) : host === name || host.endsWith(`.${name}`);
}

/**
 * The proxy that a Go program such as kubectl would use for a URL, from HTTPS_PROXY, HTTP_PROXY and NO_PROXY. Node's
 * libraries read these differently: they know no CIDR blocks, and send loopback to the proxy.
 */
export function proxyUrlFor(target: string | URL, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const url = new URL(target);
  const [variable, usualPort] = url.protocol === 'https:' ? ['HTTPS_PROXY', '443'] : ['HTTP_PROXY', '80'];
  const given = read(variable);
  const host = url.hostname.replace(/^\[|\]$/g, '');
  if (!given || host === 'localhost') return undefined;
  const direct = [...LOOPBACK, ...read('NO_PROXY').toLowerCase().split(',')];
  if (direct.some((entry) => covers(entry.trim(), host, url.port || usualPort))) return undefined;
  const proxy = given.includes('://') ? given : `http://${given}`;
  // The value is not repeated, as it may hold a password.
  if (!URL.canParse(proxy)) throw new Error(`${variable} is not a URL such as http://proxy.example.com:3128`);
  return new URL(proxy).href;
}
