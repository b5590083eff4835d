import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';
import type { Client } from '@umbra/client';
import { parseYaml, type Json, type JsonObject, type KubeObject } from '@umbra/kube';

/** A request exactly as it is sent. A body that is not text or bytes is sent as JSON. */
export type Request = { method: string; path: string; body?: Json | Buffer; type?: string; accept?: string };

export type Reply = { code: number; body: KubeObject; warnings: string[] };

export type WatchEvent = { type: string; object: KubeObject };

const patcher =
  (type: string) =>
  (path: string, body: Request['body']): Request => ({ method: 'PATCH', path, body, type });

export const get = (path: string, accept?: string): Request => ({ method: 'GET', path, accept });
export const post = (path: string, body: Request['body'], type?: string): Request => ({
  method: 'POST',
  path,
  body,
  type,
});
export const put = (path: string, body: Request['body']): Request => ({ method: 'PUT', path, body });
export const del = (path: string, body?: JsonObject): Request => ({ method: 'DELETE', path, body });
export const jsonPatch = patcher('application/json-patch+json');
export const merge = patcher('application/merge-patch+json');
export const strategic = patcher('application/strategic-merge-patch+json');

export function apply(path: string, manager: string, body: Request['body'], query = ''): Request {
  return patcher('application/apply-patch+yaml')(`${path}?fieldManager=${manager}${query}`, body);
}

export async function respond(client: Client, { method, path, body, type, accept }: Request): Promise<IncomingMessage> {
  const bytes =
    body === undefined || Buffer.isBuffer(body)
      ? body
      : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  const content = bytes && { 'content-type': type ?? 'application/json', 'content-length': String(bytes.length) };
  const request = await client.open({ method, path, headers: { 'user-agent': 'tester/1.0', accept, ...content } });
  const [response] = (await once(request.end(bytes), 'response')) as [IncomingMessage];
  return response;
}

export async function send(client: Client, request: Request): Promise<Reply> {
  const response = await respond(client, request);
  const text = (await buffer(response)).toString();
  const isJson = response.headers['content-type']?.includes('json');
  const body = (isJson ? JSON.parse(text) : parseYaml(text)) as KubeObject;
  return { code: response.statusCode ?? 0, body, warnings: response.headersDistinct.warning ?? [] };
}

/** The events of a watch that is already open, until it ends or the loop is left. */
export async function* eventsOf(response: IncomingMessage): AsyncGenerator<WatchEvent, void> {
  try {
    for await (const line of createInterface({ input: response })) yield JSON.parse(line) as WatchEvent;
  } finally {
    response.destroy();
  }
}

export async function take(events: AsyncIterable<WatchEvent>, count: number): Promise<WatchEvent[]> {
  const taken: WatchEvent[] = [];
  for await (const event of events) if (taken.push(event) === count) break;
  return taken;
}
