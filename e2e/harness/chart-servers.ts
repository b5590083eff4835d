import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer as createHttpServer, type IncomingMessage, type RequestListener } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { basename, dirname, join } from 'node:path';
import type { Json } from '@umbra/kube';
import { writeCertificates } from './certificates.js';
import { Daemon } from './daemon.js';
import { temporaryFolder } from './leftovers.js';
import { freePort } from './ports.js';
import { run } from './run.js';
import { tool } from './tools.js';

/** By path. Anything but text is written as JSON. */
export type ChartFiles = Record<string, Json>;

export function writeChart(folder: string, files: ChartFiles): string {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content, undefined, 2));
  }
  return folder;
}

export interface ChartServer {
  url: string;
  /** With TLS, the authority that signed its certificate. */
  ca: string;
  requests: IncomingMessage[];
  /** Answers in place of the files, by path. */
  routes: Map<string, RequestListener>;
  /** Packages a chart with Helm, has Helm index the folder, and gives the archive's path. */
  publish(files: ChartFiles): Promise<string>;
  stop(): void;
}

/** A chart repository, which is a folder served over HTTP. `login` is the USER:PASSWORD that it asks for. */
export async function startChartServer({ tls = false, login = '' } = {}): Promise<ChartServer> {
  const { path: folder, remove } = temporaryFolder('charts');
  const served = join(folder, 'served');
  await writeCertificates(folder, { server: 'CN=charts' });
  const [ca, cert, key] = ['ca.crt', 'server.crt', 'server.key'].map((name) =>
    readFileSync(join(folder, name), 'utf8'),
  );
  const [requests, routes] = [[] as IncomingMessage[], new Map<string, RequestListener>()];
  const serve: RequestListener = (request, response) => {
    const { url = '', headers } = request;
    requests.push(request);
    if (login && headers.authorization !== `Basic ${btoa(login)}`) return void response.writeHead(401).end();
    if (routes.has(url)) return routes.get(url)?.(request, response);
    readFile(join(served, basename(url))).then(
      (file) => response.end(file),
      () => response.writeHead(404).end(),
    );
  };
  const server = tls ? createHttpsServer({ cert, key }, serve) : createHttpServer(serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  let charts = 0;
  return {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    ca: ca ?? '',
    requests,
    routes,
    publish: async (files) => {
      const helm = await tool('helm');
      const { stdout } = await run(helm, [
        'package',
        writeChart(join(folder, `chart-${++charts}`), files),
        '--destination',
        served,
      ]);
      await run(helm, ['repo', 'index', served]);
      return join(served, basename(stdout.trim()));
    },
    stop: () => {
      server.close().closeAllConnections();
      remove();
    },
  };
}

export interface Registry {
  url: string;
  /** What a chartPullSecret needs for it. */
  secret: Record<'username' | 'password' | 'ca.crt', string>;
  push(archive: string): Promise<void>;
  stop(): Promise<void>;
}

/** The bcrypt hash of `password`, which is the only kind that the registry reads. */
const LOGIN = {
  username: 'charts',
  password: 'password',
  hash: '$2b$04$abcdefghijklmnopqrstuughE8Ev8uGFaUgY2cNEySvxngrb/Jzdm',
};

/** The reference OCI registry, with TLS and a login. */
export async function startRegistry(): Promise<Registry> {
  const { path: folder, remove } = temporaryFolder('registry');
  const at = (name: string): string => join(folder, name);
  const { username, password, hash } = LOGIN;
  const host = `127.0.0.1:${await freePort()}`;
  await writeCertificates(folder, { server: 'CN=registry' });
  writeFileSync(at('htpasswd'), `${username}:${hash}\n`);
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: at('data') } },
    http: { addr: host, tls: { certificate: at('server.crt'), key: at('server.key') } },
    auth: { htpasswd: { realm: 'charts', path: at('htpasswd') } },
  };
  writeFileSync(at('config.yml'), JSON.stringify(config));
  const env = { HELM_REGISTRY_CONFIG: at('helm.json'), HOME: folder };
  const helm = async (...args: string[]): Promise<{ code: number | null }> =>
    run(await tool('helm'), [...args, '--ca-file', at('ca.crt')], { env });
  const ready = (): Promise<unknown> =>
    helm('registry', 'login', host, '--username', username, '--password', password).catch(() => false);
  const daemon = new Daemon({
    name: 'registry',
    program: 'docker-registry',
    args: ['serve', at('config.yml')],
    folder,
    ready,
  });
  await daemon.start();
  const url = `oci://${host}/team`;
  return {
    url,
    secret: { username, password, 'ca.crt': readFileSync(at('ca.crt'), 'utf8') },
    push: async (archive) => void (await helm('push', archive, url)),
    stop: () => daemon.kill().then(remove),
  };
}
