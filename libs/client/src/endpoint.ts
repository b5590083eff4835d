import http from 'node:http';
import https from 'node:https';
import { createSecureContext } from 'node:tls';
import { ConfigError } from './errors.js';

export interface ServerOptions {
  server: string;
  /** PEM. The default is the system's authorities. */
  ca?: string | Buffer;
  token?: string;
  cert?: string | Buffer;
  key?: string | Buffer;
  /** The namespace of references that name none. The default is `default`. */
  namespace?: string;
  /** Makes the connections, as through a proxy. It stays the caller's to destroy. */
  agent?: http.Agent;
}

export type TlsOptions = Pick<https.RequestOptions, 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized'>;

/** What a request needs in order to be believed. */
export interface Credentials {
  headers: Record<string, string | string[]>;
  connection: TlsOptions & { agent: http.Agent };
}

/** A server, and the way to authenticate to it. */
export interface Endpoint {
  readonly server: string;
  readonly namespace: string | undefined;
  credentials(): Credentials | Promise<Credentials>;
  /** Drops credentials that the server refused. Says whether asking again might give others. */
  invalidate(): boolean;
  close(): void;
}

/** As in Go, an authority that is given is trusted even if it is an intermediate. OpenSSL would ask for its root. */
export const TRUST = { allowPartialTrustChain: true };

const POOL = { keepAlive: true, keepAliveMsecs: 15_000, maxFreeSockets: 128, noDelay: true };

export function parseServer(server: string): URL {
  if (/^https?:\/\//.test(server) && URL.canParse(server)) return new URL(server);
  throw new ConfigError(`the server ${JSON.stringify(server)} is not a URL such as https://HOST:PORT`);
}

/** The certificates are parsed once here. Passed as options, they would be copied into a pool key on every request. */
export function pooledAgent(server: string, { ca, cert, key, ...checks }: TlsOptions): http.Agent {
  if (parseServer(server).protocol === 'http:') return new http.Agent(POOL);
  return new https.Agent({ ...POOL, ...checks, secureContext: createSecureContext({ ...TRUST, ca, cert, key }) });
}

export function serverEndpoint({ server, namespace, token, agent, ca, cert, key }: ServerOptions): Endpoint {
  const credentials: Credentials = {
    headers: token ? { authorization: `Bearer ${token}` } : {},
    connection: agent ? { ...TRUST, agent, ca, cert, key } : { agent: pooledAgent(server, { ca, cert, key }) },
  };
  return {
    server,
    namespace,
    credentials: () => credentials,
    invalidate: () => false,
    close: () => {
      if (!agent) credentials.connection.agent.destroy();
    },
  };
}
