// Helm asks a server for a cluster's version and APIs, and for whatever a chart looks up. For one render, this is that server.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { groupOf, type Json } from '@umbra/kube';
import type { Answer, Capabilities } from './cluster-reader.js';

export type RelayOptions = {
  capabilities: Omit<Capabilities, 'digest'>;
  /** Absent if the chart has no `lookup`. Helm still asks whether each object exists, and is then told that none does. */
  lookUp: ((path: string) => Promise<Answer>) | undefined;
  /** A lookup that fails must end the render, since a chart could take any answer for "absent". */
  onFailure: (error: unknown) => void;
};

const json = (status: number, body: Json): Answer => ({ status, body: Buffer.from(JSON.stringify(body)) });
const NOT_FOUND = json(404, { apiVersion: 'v1', kind: 'Status', status: 'Failure', reason: 'NotFound', code: 404 });

function discovery({ version, apiVersions, resources }: RelayOptions['capabilities'], path: string): Json | undefined {
  if (path === '/version') return version;
  if (path === '/api') return { kind: 'APIVersions', versions: ['v1'] };
  if (path === '/apis') {
    const groups = [...new Set(apiVersions.map(groupOf))].filter(Boolean).map((name) => {
      const versions = apiVersions
        .filter((apiVersion) => groupOf(apiVersion) === name)
        .map((groupVersion) => ({ groupVersion, version: groupVersion.slice(name.length + 1) }));
      return { name, versions, preferredVersion: versions[0] };
    });
    return { apiVersion: 'v1', kind: 'APIGroupList', groups };
  }
  const groupVersion = path.replace(/^\/apis?\//, '');
  if (!apiVersions.includes(groupVersion)) return undefined;
  const served = resources
    .filter(({ apiVersion }) => apiVersion === groupVersion)
    .map(({ kind, plural, namespaced }) => ({ name: plural, kind, namespaced, verbs: ['get', 'list'] }));
  return { apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources: served };
}

/** It listens on loopback, under a path that only this render is told. */
export async function startRelay({
  capabilities,
  lookUp,
  onFailure,
}: RelayOptions): Promise<{ url: string; stop(): void }> {
  const prefix = `/${randomUUID()}`;
  const answer = async (method = '', url = ''): Promise<Answer> => {
    if (method !== 'GET' || !url.startsWith(`${prefix}/`)) return NOT_FOUND;
    const [path = ''] = url.slice(prefix.length).split('?');
    const found = discovery(capabilities, path);
    if (found) return json(200, found);
    return lookUp && /^\/(api\/v1|apis\/[^/]+\/[^/]+)\/./.test(path) ? lookUp(path) : NOT_FOUND;
  };
  const server = createServer(({ method, url }, response) => {
    answer(method, url).then(
      ({ status, body }) => response.writeHead(status, { 'content-type': 'application/json' }).end(body),
      onFailure,
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`,
    stop: () => server.close().closeAllConnections(),
  };
}
