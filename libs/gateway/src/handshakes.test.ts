import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { PROTOCOL } from '@umbra/api';
import { expect, it, onTestFinished } from 'vitest';
import { paceHandshakes } from './handshakes.js';

/** Its own listener stands where TLS would, and notes the bytes that it is handed. */
async function pacedServer({ isStarting = false } = {}) {
  const [begun, accepted] = [[], []];
  const server = createServer((socket) => begun.push(String(socket.read())));
  const stop = new AbortController();
  const start = paceHandshakes(server, [], stop.signal);
  if (!isStarting) start();
  server.on('connection', (socket) => accepted.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of accepted) socket.destroy();
    server.close();
  });
  const open = async (count) => {
    const sockets = Array.from({ length: count }, () => connect(server.address().port, '127.0.0.1'));
    await expect.poll(() => accepted.length).toBe(count);
    return sockets;
  };
  return { begun, accepted, open, start, stop };
}

it('lets a person in ahead of a crowd of agents, and loses no byte of any', async () => {
  const { begun, open } = await pacedServer();
  const [person, ...agents] = await open(21);
  for (const agent of agents) agent.write(PROTOCOL);
  person.write('http/1.1');
  await expect.poll(() => begun.length).toBe(21);
  expect(begun).toEqual(['http/1.1', ...agents.map(() => PROTOCOL)]);
});

it('closes a connection that has said nothing, when it hangs up or the hub stops', async () => {
  const { begun, accepted, open, stop } = await pacedServer();
  const [leaving, silent] = await open(2);
  leaving.end();
  await expect.poll(() => accepted.filter(({ destroyed }) => destroyed).length).toBe(1);
  stop.abort();
  await once(silent, 'close');
  expect(begun).toEqual([]);
});

it('keeps a connection that comes while the hub is starting, and serves it afterwards', async () => {
  const { begun, accepted, open, start } = await pacedServer({ isStarting: true });
  const [early] = await open(1);
  early.write('http/1.1');
  await expect.poll(() => accepted[0].bytesRead).toBeGreaterThan(0);
  expect(begun).toEqual([]);
  start();
  await expect.poll(() => begun).toEqual(['http/1.1']);
});
