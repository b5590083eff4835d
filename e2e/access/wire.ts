import { readFileSync } from 'node:fs';
import type { IncomingHttpHeaders } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Cluster, Hub } from '../harness/index.js';

export type Credentials = { token?: string; cert?: string; key?: string };
export type Sent = Credentials & { method?: string; headers?: Record<string, string>; body?: object };
export type Answer = { code: number; body: string; headers: IncomingHttpHeaders };

export const WEBSOCKET = {
  connection: 'Upgrade',
  upgrade: 'websocket',
  'sec-websocket-version': '13',
  'sec-websocket-key': 'dGhlIHNhbXBsZSBub25jZQ==',
};

/** Sends a path exactly as it is written, which no client library will. */
export function send(
  hub: Hub,
  path: string,
  { token, cert, key, method = 'GET', headers, body }: Sent = {},
): Promise<Answer> {
  const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
  const all = { ...(token && { authorization: `Bearer ${token}` }), ...(body && { 'content-type': type }), ...headers };
  return new Promise((resolve, reject) => {
    request({
      host: '127.0.0.1',
      port: hub.port,
      path,
      method,
      headers: all,
      ca: readFileSync(hub.caFile),
      cert,
      key,
      agent: false,
    })
      .on(
        'response',
        (response) =>
          void text(response).then(
            (read) => resolve({ code: response.statusCode ?? 0, body: read, headers: response.headers }),
            reject,
          ),
      )
      .on('upgrade', (response, socket) => {
        socket.destroy();
        resolve({ code: 101, body: '', headers: response.headers });
      })
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
}

/** The certificate and key that a cluster's agent keeps in its Secret. */
export async function agentCredentials({ client }: Cluster): Promise<{ cert: string; key: string }> {
  const { data } = await client.get<{ data: Record<string, string> }>({
    apiVersion: 'v1',
    kind: 'Secret',
    namespace: 'umbra-system',
    name: 'umbra-agent',
  });
  return { cert: atob(data['tls.crt'] ?? ''), key: atob(data['tls.key'] ?? '') };
}

export function auditText(hub: Hub): string {
  return readFileSync(join(hub.dataDir, 'audit.log'), 'utf8');
}

export function auditEvents(hub: Hub): unknown[] {
  return auditText(hub)
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line) as unknown);
}
