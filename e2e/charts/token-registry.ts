import { createPrivateKey, randomUUID, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer as createHttpServer, type IncomingMessage, type RequestListener } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { SignJWT } from 'jose';
import { Daemon, freePort, run, temporaryFolder, tool, writeCertificates, type Teardown } from '../harness/index.js';

export const LOGIN = { username: 'charts', password: 'open:sesame' };
export const BASIC = `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}`;
const [ISSUER, SERVICE] = ['tokens', 'registry'];

export interface Server {
  url: string;
  requests: IncomingMessage[];
  /** Answers in its place, while it is set. */
  instead?: RequestListener;
}

export interface TokenRegistry {
  ca: string;
  /** Lets anyone pull from `public/`, and `LOGIN` do anything. */
  tokens: Server;
  /** The same service without TLS. */
  plainTokens: Server;
  /** Where the registry redirects requests for blobs. */
  blobs: Server;
  /** Starts the reference registry, and gives its oci:// URL. All that are started have the same charts. */
  serve(options: { tls: boolean; realm: Server }): Promise<string>;
  push(archive: string, url: string): Promise<void>;
}

/** The parts of a hosted registry, each on an origin of its own: its API, a token service and a store of blobs. */
export async function startTokenRegistry(teardown: Teardown): Promise<TokenRegistry> {
  const { path: folder, remove } = temporaryFolder('registry');
  teardown.add(remove);
  const at = (name: string): string => join(folder, name);
  await writeCertificates(folder, { server: 'CN=registry' });
  const [ca = '', cert = '', key = ''] = ['ca.crt', 'server.crt', 'server.key'].map((name) =>
    readFileSync(at(name), 'utf8'),
  );

  async function listen(tls: boolean, answer: RequestListener): Promise<Server> {
    const listener: RequestListener = (request, response) => {
      started.requests.push(request);
      (started.instead ?? answer)(request, response);
    };
    const server = tls ? createHttpsServer({ cert, key }, listener) : createHttpServer(listener);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    teardown.add(() => server.close().closeAllConnections());
    const url = `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const started: Server = { url, requests: [] };
    return started;
  }

  const grantToken: RequestListener = ({ url = '', headers: { authorization } }, response) => {
    if (authorization && authorization !== BASIC) return void response.writeHead(401).end();
    const query = new URLSearchParams(url.split('?')[1]);
    const access = query.getAll('scope').flatMap((scope) => {
      const [type, name = '', actions = ''] = scope.split(':');
      if (authorization) return { type, name, actions: actions.split(',') };
      return name.startsWith('public/') ? { type, name, actions: ['pull'] } : [];
    });
    void new SignJWT({ access, iss: ISSUER, aud: query.get('service') ?? '', jti: randomUUID() })
      .setProtectedHeader({ alg: 'ES256', x5c: [new X509Certificate(cert).raw.toString('base64')] })
      .setExpirationTime('5m')
      .sign(createPrivateKey(key))
      .then((token) => response.end(JSON.stringify({ token })));
  };
  const [tokens, plainTokens] = [await listen(true, grantToken), await listen(false, grantToken)];
  const blobs = await listen(true, ({ url = '' }, response) => {
    readFile(join(at('data'), url)).then(
      (blob) => response.end(blob),
      () => response.writeHead(404).end(),
    );
  });

  async function serve({ tls, realm }: { tls: boolean; realm: Server }): Promise<string> {
    const port = await freePort();
    const [name, addr] = [`registry-${port}`, `127.0.0.1:${port}`];
    const config = {
      version: '0.1',
      storage: { filesystem: { rootdirectory: at('data') } },
      middleware: { storage: [{ name: 'redirect', options: { baseurl: blobs.url } }] },
      http: { addr, tls: tls ? { certificate: at('server.crt'), key: at('server.key') } : undefined },
      auth: { token: { realm: `${realm.url}/token`, service: SERVICE, issuer: ISSUER, rootcertbundle: at('ca.crt') } },
    };
    writeFileSync(at(`${name}.yml`), JSON.stringify(config));
    const daemon: Daemon = new Daemon({
      name,
      program: 'docker-registry',
      args: ['serve', at(`${name}.yml`)],
      folder,
      ready: () => daemon.logs().includes('listening on'),
    });
    teardown.add(() => daemon.kill());
    await daemon.start();
    return `oci://${addr}`;
  }

  async function push(archive: string, url: string): Promise<void> {
    const flags = ['--ca-file', at('ca.crt'), '--username', LOGIN.username, '--password', LOGIN.password];
    await run(await tool('helm'), ['push', archive, url, ...flags], { env: { HOME: folder } });
  }

  return { ca, tokens, plainTokens, blobs, serve, push };
}
