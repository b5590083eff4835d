import { createPublicKey, generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer, get } from 'node:https';
import { text } from 'node:stream/consumers';
import { ANNOTATION, fingerprintOf } from '@umbra/api';
import { expect, it, onTestFinished } from 'vitest';
import { Authority, beginRotation, createAuthority, endRotation } from './authority.js';
import { Authenticator } from './gate/authenticate.js';
import { agentSubject, MASTERS, REPLICA_SUBJECT } from './identity.js';

const lifetimeMs = 60_000;
const ADMIN = { commonName: 'admin', organizations: [MASTERS] };
const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
const joinKey = fingerprintOf(createPublicKey(privateKey));
const AGENT = agentSubject('uid', joinKey);

const first = await createAuthority();
const rotating = await beginRotation(first);
const second = endRotation(rotating);
const third = endRotation(await beginRotation(second));

const issuedBy = (record, subject) => Authority.of(record).issue({ subject, lifetimeMs });
const agentOf = async (record) => ({
  key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
  cert: await Authority.of(record).sign(createPublicKey(privateKey), { subject: AGENT, lifetimeMs }),
});

/** What a hub with this CA makes of a client, over a real handshake. */
async function meet(record, client, ca = Authority.of(record).trust) {
  const cluster = { record: { value: { object: { metadata: { annotations: { [ANNOTATION.joinKey]: joinKey } } } } } };
  const authenticator = new Authenticator({
    stored: { get: () => ({ value: record }) },
    clusters: { get: () => cluster },
  });
  const authority = Authority.of(record);
  const serving = await authority.issue({ subject: REPLICA_SUBJECT, hosts: ['127.0.0.1'], lifetimeMs });
  const tls = { ...serving, ca: authority.known, requestCert: true, rejectUnauthorized: false };
  const server = createServer(tls, async (request, response) =>
    response.end(
      await authenticator.identify(request).then(
        ({ type }) => type,
        ({ message }) => message,
      ),
    ),
  ).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const request = get({ host: '127.0.0.1', port: server.address().port, agent: false, ca, ...client });
  return text((await once(request, 'response'))[0]);
}

it('accepts both CAs during a rotation, and can be verified by the old one alone', async () => {
  for (const issuer of [first, rotating])
    expect(await meet(rotating, await issuedBy(issuer, ADMIN), first.cert)).toBe('person');
});

it('keeps the certificates that were issued during a rotation', async () => {
  expect(await meet(second, await issuedBy(rotating, ADMIN))).toBe('person');
});

it('lets in an agent that missed two rotations', async () => {
  expect(await meet(third, await agentOf(first), first.cert)).toBe('agent');
});

it.each([
  ['a person', ADMIN],
  ['a replica', REPLICA_SUBJECT],
  ['an agent with another key', AGENT],
])("refuses a retired CA's certificate for %s", async (_who, subject) => {
  expect(await meet(second, await issuedBy(first, subject))).toContain('retired');
});

it('is not taken for the hub, with a retired CA, by a client that has moved on', async () => {
  await expect(meet(first, {}, Authority.of(second).trust)).rejects.toThrow(/certificate/);
});
