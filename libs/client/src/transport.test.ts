import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { Client, ConnectionError } from './index.js';

/** A plain HTTP server, for what a load balancer or a broken network does and an API server does not. */
async function clientOf(listener: RequestListener): Promise<Client> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const client = Client.fromServer({
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}/prefix/`,
    token: 'secret',
  });
  onTestFinished(() => {
    client.close();
    server.close();
  });
  return client;
}

it('sends a raw path exactly as given, after its prefixes and with its credentials', async () => {
  const client = await clientOf((request, response) =>
    response.setHeader('saw', `${request.url} ${request.headers.authorization}`).end(),
  );
  const request = await client.cluster('c1').open({ method: 'GET', path: '/a//%2e/../b?c=%2f' });
  const [response] = await once(request.end(), 'response');
  expect(response.headers.saw).toBe('/prefix/clusters/c1/proxy/a//%2e/../b?c=%2f Bearer secret');
});

it('tries a throttled write again', async () => {
  let calls = 0;
  const client = await clientOf((request, response) => {
    if (++calls < 3) response.writeHead(429, { 'retry-after': '0.01' }).end();
    else request.pipe(response);
  });
  expect(await client.request({ method: 'POST', path: '/', body: { a: 1 } })).toEqual({ a: 1 });
  expect(calls).toBe(3);
});

it('sends a read again when a kept connection turns out to be dead, but never a write', async () => {
  const used = new WeakSet();
  const client = await clientOf(({ socket }, response) => {
    if (used.has(socket)) socket.destroy();
    else response.end('1');
    used.add(socket);
  });
  expect([await client.request({ path: '/' }), await client.request({ path: '/' })]).toEqual([1, 1]);
  await expect(client.request({ method: 'POST', path: '/' })).rejects.toThrow(ConnectionError);
});

it('turns an answer that is not a Status, or not JSON, into a typed error', async () => {
  const client = await clientOf((request, response) =>
    response.writeHead(Number(request.url!.slice(-3))).end('<h1>oops</h1>'),
  );
  await expect(client.request({ path: '/503' })).rejects.toMatchObject({ code: 503, reason: 'ServiceUnavailable' });
  await expect(client.request({ path: '/200' })).rejects.toThrow('did not answer in JSON');
});

it.each(['/before', '/during'])('gives up on a server that goes silent %s its answer', async (path) => {
  const client = await clientOf((request, response) => void (request.url!.endsWith('during') && response.write('{')));
  await expect(client.request({ path, timeoutMs: 50 })).rejects.toMatchObject({
    name: 'ConnectionError',
    code: 'ETIMEDOUT',
  });
});

it("throws the signal's own reason when a call is aborted", async () => {
  const aborting = new AbortController();
  const reason = new Error('changed my mind');
  const client = await clientOf(() => aborting.abort(reason));
  await expect(client.request({ path: '/', signal: aborting.signal })).rejects.toBe(reason);
});
