import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect, type AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';

export interface HttpProxy {
  /** HOST:PORT, with no scheme. */
  address: string;
  /** Makes a program use this proxy, whatever this process was given. */
  env: Record<string, string>;
  /** The HOST:PORT of each tunnel that was asked for. */
  tunnels: string[];
}

/** Tunnels to the port that is asked for, on loopback. So a name such as `hub.test` can be reached only through it. */
export async function startHttpProxy(): Promise<HttpProxy> {
  const tunnels: string[] = [];
  const server = createServer().on('connect', ({ url = '' }, near) => {
    tunnels.push(url);
    const far = connect(Number(url.split(':').at(-1)), '127.0.0.1', () => near.write('HTTP/1.1 200 OK\r\n\r\n'));
    pipeline(near, far, near, () => far.destroy());
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { address, tunnels, env: { HTTPS_PROXY: address, https_proxy: '', NO_PROXY: '', no_proxy: '' } };
}
