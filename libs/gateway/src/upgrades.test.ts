import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import Fastify from 'fastify';
import { expect, it, onTestFinished } from 'vitest';
import { routeUpgrades, upgradeHeadOf } from './upgrades.js';

const get = (path, headers = 'Host: hub\r\n') => `GET ${path} HTTP/1.1\r\n${headers}\r\n`;
const UPGRADE = get('/upgrade', 'Host: hub\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n');

it.each([
  ['a reply', get('/plain'), [200, 426]],
  ['two replies', get('/plain') + get('/plain'), [200, 200, 426]],
  ["a refusal of Node's own", get('/plain', 'Host: hub\r\nExpect: nothing\r\n'), [417, 426]],
])('answers an upgrade that comes behind %s, in its turn', async (_before, requests, codes) => {
  const app = Fastify();
  onTestFinished(() => app.close());
  app.get('/plain', () => Promise.resolve('plain'));
  app.get('/upgrade', (request, reply) => reply.code(upgradeHeadOf(request.raw) ? 426 : 500).send());
  routeUpgrades(app);
  await app.listen({ host: '127.0.0.1', port: 0 });
  const socket = connect(app.server.address().port, '127.0.0.1');
  socket.write(requests + UPGRADE);
  const replies = (await text(socket)).matchAll(/HTTP\/1\.1 (\d+)/g);
  expect(Array.from(replies, ([, code]) => Number(code))).toEqual(codes);
});
