import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import type { Agent, IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { caHashOf, PATH } from '@umbra/api';
import { ConnectionError } from '@umbra/client';
import { messageOf } from '@umbra/kube';
import { proxyUrlFor, SetupError } from '@umbra/runtime';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { isCertificateError } from '../errors.js';

/** How to reach the hub, and know that it is the hub. */
export type Route = {
  url: string;
  /** The CA that the agent was configured with, and the one that it trusts now. A rotation makes them differ. */
  configuredCa: string;
  ca: string;
  agent: Agent | undefined;
};

const MAX_CA_BYTES = 64 * 1024;
const TIMEOUT_MS = 10_000;

/** Honours HTTPS_PROXY and NO_PROXY. TLS runs end to end, through the proxy. */
export function proxyFor(url: string): Agent | undefined {
  // Unlike a Go program, the agent has always fallen back on ALL_PROXY.
  const proxy = proxyUrlFor(url, { https_proxy: process.env.all_proxy || process.env.ALL_PROXY, ...process.env });
  return proxy ? new HttpsProxyAgent(proxy) : undefined;
}

export function certificatesIn(text: string): string[] {
  return (text.replaceAll('\r\n', '\n').match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).map(
    (pem) => new X509Certificate(pem).toString(),
  );
}

async function fetchAuthorities(url: string, agent: Agent | undefined): Promise<string[]> {
  const request = get(url + PATH.caCertificate, {
    agent,
    rejectUnauthorized: false,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  let text = '';
  for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>)
    if ((text += chunk).length > MAX_CA_BYTES) break;
  if (response.statusCode !== 200) throw new Error(`${PATH.caCertificate} answered ${response.statusCode}`);
  return certificatesIn(text);
}

/** This one request is not verified. It carries no secret, and only a certificate with the pinned key is kept. */
export async function fetchPinnedAuthority(url: string, agent: Agent | undefined, hash: string): Promise<string> {
  const offered = await fetchAuthorities(url, agent).catch((error: unknown) => {
    throw new ConnectionError(url, error);
  });
  const pinned = offered.find((pem) => caHashOf(pem) === hash);
  if (!pinned)
    throw new SetupError(
      `the CA of ${url} does not match --ca-hash; copy the hash again from \`kubectl umbra token create --join\``,
    );
  return pinned;
}

/** One line on why the hub cannot be reached, and what to do. */
export function describeUnreachable(url: string, error: unknown): string {
  const { code = '', cause } = error as NodeJS.ErrnoException;
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID')
    return `the certificate of ${url} is for other names; start the hub with that URL as --public-url, or its host in --tls-san`;
  if (isCertificateError(code))
    return `cannot verify the hub at ${url} (${code}); check that --ca-file or --ca-hash is this hub's CA`;
  return `cannot reach the hub at ${url} (${code || messageOf(cause ?? error)}); check --hub, that the hub is running, and HTTPS_PROXY`;
}
