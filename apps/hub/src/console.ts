import { once } from 'node:events';
import { Agent } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo, Server } from 'node:net';
import { duplexPair, type Duplex } from 'node:stream';
import { fileURLToPath } from 'node:url';
import type { KeyPairPem, OidcOptions } from '@umbra/access';
import { Client } from '@umbra/client';
import { loadAssets, OidcLogin, serveConsole, type Backend } from '@umbra/console-server';
import { unauthorized } from '@umbra/kube';
import { listenError } from '@umbra/runtime';

export type ConsoleOptions = { listen: { host: string; port: number }; clientSecret?: string; scopes: string[] };

export type HubConsole = { port: number; useCertificate(pair: KeyPairPem): void; stop(): void };

/** What HTTP asks of a socket beyond a stream. There is no network to tune, and either end's close is the other's. */
function asSocket(end: Duplex, other: Duplex, remoteAddress: string | undefined): Duplex {
  const ignore = (): Duplex => end;
  const destroySoon = (): void => void end.end(() => end.destroy());
  end.on('close', () => other.destroy());
  return Object.assign(end, {
    remoteAddress,
    destroySoon,
    setTimeout: ignore,
    setNoDelay: ignore,
    setKeepAlive: ignore,
  });
}

/** Connects to the hub's own server in memory, so a request passes the one gate and is audited with the browser's address. */
class InProcessAgent extends Agent {
  constructor(
    readonly api: Server,
    readonly address: string | undefined,
  ) {
    super();
  }

  override createConnection(): Duplex {
    const [near, far] = duplexPair();
    this.api.emit('secureConnection', asSocket(far, near, this.address));
    return asSocket(near, far, undefined);
  }
}

function checkedToken(token: string): string {
  if (!/^[!-~]+$/.test(token)) throw unauthorized('that is not a token: one has no spaces, and only ASCII');
  return token;
}

/** Serves the console on a port of its own. The hub's asks for a client certificate, which makes browsers prompt. */
export async function startConsole(
  { listen, clientSecret, scopes }: ConsoleOptions,
  { api, certificate, oidc }: { api: Server; certificate: KeyPairPem; oidc: OidcOptions | undefined },
): Promise<HubConsole> {
  const backend: Backend = {
    method: 'token',
    info: {},
    oidc: oidc && new OidcLogin({ ...oidc, clientSecret, scopes }),
    redeem: checkedToken,
    clientFor: (token, address) =>
      Client.fromServer({ server: 'http://hub', token: checkedToken(token), agent: new InProcessAgent(api, address) }),
  };
  const assets = await loadAssets(fileURLToPath(new URL('console', import.meta.url)));
  const secure = ({ cert, key }: KeyPairPem): object => ({ cert, key, minVersion: 'TLSv1.2' });
  const server = createServer({
    ...secure(certificate),
    maxHeaderSize: 64 * 1024,
    keepAlive: true,
    keepAliveInitialDelay: 30_000,
  });
  const stop = serveConsole(server, assets, backend);
  await once(server.listen(listen), 'listening').catch((error: unknown) => {
    throw listenError(error, listen, '--console-listen');
  });
  const { port } = server.address() as AddressInfo;
  return { port, stop, useCertificate: (pair) => server.setSecureContext(secure(pair)) };
}
