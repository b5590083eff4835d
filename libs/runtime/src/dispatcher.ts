import type { Dispatcher } from 'undici';
import { proxyUrlFor } from './proxy.js';

export type DispatcherOptions = {
  /** In place of the system's certificate authorities. As in Go, it may be an intermediate. */
  ca: string | undefined;
  maxResponseSize?: number;
};

/** Connects undici to other people's servers, each through the proxy that the environment names for it. */
export async function createDispatcher({ ca, maxResponseSize }: DispatcherOptions): Promise<Dispatcher> {
  // Loaded here, so that a hub that calls no such server does not pay for it.
  const { Agent, Pool, ProxyAgent } = await import('undici');
  const tls = { ca, allowPartialTrustChain: true };
  return new Agent({
    factory: (origin) => {
      const uri = proxyUrlFor(origin);
      return uri
        ? new ProxyAgent({ uri, requestTls: tls, proxyTunnel: false, maxResponseSize })
        : new Pool(origin, { connect: tls, maxResponseSize });
    },
  });
}
