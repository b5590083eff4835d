import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { connect } from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startHub, type Hub } from '../harness/index.js';
import { apply, get, jsonPatch, merge, post, send, type Request } from './wire.js';

const MAPS = '/api/v1/namespaces/limits/configmaps';
const PODS = '/api/v1/namespaces/limits/pods';
const PROTOBUF = 'application/vnd.kubernetes.protobuf';

let hub: Hub;

beforeAll(async () => {
  hub = await startHub();
  await send(hub.client, post('/api/v1/namespaces', { metadata: { name: 'limits' } }));
  await send(hub.client, post(MAPS, { metadata: { name: 'a' }, data: { x: 'x'.repeat(1000) } }));
});
afterAll(() => hub?.stop());

const laughs = Array.from({ length: 12 }, (_, level) => `l${level + 1}: &l${level + 1} [${`*l${level},`.repeat(9)}]`);
const doubling = Array.from({ length: 30 }, (_, index) => ({ op: 'copy', from: '/data', path: `/data/${index}` }));
const pod = (grace: string) =>
  `{"metadata":{"name":"p"},"spec":{"terminationGracePeriodSeconds":${grace},"containers":[{"name":"a","image":"a"}]}}`;

it.each<[string, Request, number, RegExp]>([
  ['a body over 3 MiB', post(MAPS, ' '.repeat(3 * 1024 * 1024 + 1)), 413, /limit of 3145728 bytes/],
  ['an object too large to store', post(PODS, pod(`1,"hostname":"${'x'.repeat(2_500_000)}"`)), 413, /bytes/],
  [
    'a million values',
    post(PODS, `{"spec":{"containers":[${'{},'.repeat(1_000_000)}{}]}}`),
    413,
    /more than \d+ values/,
  ],
  ['deep JSON', post(MAPS, '['.repeat(1_000_000)), 400, /nested more than 100 levels/],
  ['deep YAML', apply(`${MAPS}/a`, 'm', `a: ${'['.repeat(1_000_000)}`), 400, /nested more than 100 levels/],
  [
    'YAML aliases that multiply',
    post(MAPS, ['l0: &l0 lol', ...laughs].join('\n'), 'application/yaml'),
    400,
    /aliases expand/,
  ],
  ['a JSON patch that doubles the object', jsonPatch(`${MAPS}/a`, doubling), 422, /copies more than 3 MiB/],
  ['protobuf with no prefix', post(MAPS, Buffer.from('{}'), PROTOBUF), 400, /malformed protobuf.*prefix/],
  [
    'protobuf that is cut short',
    post(MAPS, Buffer.from('6b38730012ff7f00', 'hex'), PROTOBUF),
    400,
    /malformed protobuf.*past the end/,
  ],
  [
    'an integer that a double cannot hold',
    post(PODS, pod('9007199254740993')),
    400,
    /spec\.terminationGracePeriodSeconds/,
  ],
  ['a malformed path', get('/api/v1/namespaces/%zz/configmaps'), 400, /%zz/],
])('refuses %s, naming the cause', async (_name, request, code, message) => {
  expect((await send(hub.client, request)).body).toMatchObject({
    kind: 'Status',
    code,
    message: expect.stringMatching(message),
  });
});

it('refuses a body of no stated length once it passes the limit', async () => {
  const request = await hub.client.open({
    method: 'POST',
    path: MAPS,
    headers: { 'content-type': 'application/json' },
  });
  request.write(Buffer.alloc(4 * 1024 * 1024, ' '));
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  request.destroy();
  expect(response.statusCode).toBe(413);
});

it('takes a large request that arrives before the last reply has drained', async () => {
  const data = { x: 'x'.repeat(900_000) };
  for (let count = 0; count < 20; count++)
    await send(hub.client, post(MAPS, { metadata: { name: `big-${count}` }, data }));
  const config = new KubeConfig();
  config.loadFromFile(hub.kubeconfig);
  const options = {};
  await config.applyToHTTPSOptions(options);
  const socket = connect({ ...options, host: '127.0.0.1', port: hub.port });
  socket.write(`GET ${MAPS} HTTP/1.1\r\nHost: hub\r\n\r\n`);
  await once(socket, 'readable');
  const body = JSON.stringify({ metadata: { name: 'next' }, data });
  socket.write(
    `POST ${MAPS} HTTP/1.1\r\nHost: hub\r\nConnection: close\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
  );
  expect(Buffer.concat(await socket.toArray()).includes('HTTP/1.1 201')).toBe(true);
});

it('stores a Secret of 1 MiB', async () => {
  const data = { x: Buffer.alloc(1024 * 1024, 1).toString('base64') };
  const { code, body } = await send(
    hub.client,
    post('/api/v1/namespaces/limits/secrets', { metadata: { name: 's' }, data }),
  );
  expect([code, body.data]).toEqual([201, data]);
});

it('returns the largest exact integer exactly', async () => {
  const { body } = await send(hub.client, post(PODS, pod('9007199254740991')));
  expect(body.spec).toMatchObject({ terminationGracePeriodSeconds: 9007199254740991 });
});

it('treats __proto__ as a key in each kind of write', async () => {
  const write = async (request: Request) => Object.entries((await send(hub.client, request)).body.data ?? {});
  const config = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: odd}\ndata: {__proto__: applied}';
  expect(await write(apply(`${MAPS}/odd`, 'm', config))).toEqual([['__proto__', 'applied']]);
  expect(await write(merge(`${MAPS}/odd`, '{"data":{"__proto__":"merged"}}'))).toEqual([['__proto__', 'merged']]);
  await send(hub.client, merge(`${MAPS}/odd`, '{"__proto__":{"immutable":true}}'));
  expect(await write(jsonPatch(`${MAPS}/odd`, [{ op: 'remove', path: '/data/__proto__' }]))).toEqual([]);
});
