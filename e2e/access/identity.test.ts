import { X509Certificate } from 'node:crypto';
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { once } from 'node:events';
import 'reflect-metadata';
import { Pkcs10CertificateRequestGenerator } from '@peculiar/x509';
import { OAuth2Server } from 'oauth2-mock-server';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  grant,
  manifest,
  mintToken,
  startHub,
  temporaryFolder,
  until,
  writeCertificates,
} from '../harness/index.js';
import { send } from './wire.js';

let hub, provider, folder;
const file = (name) => join(folder.path, name);
async function whoIs(credentials) {
  const { code, body } = await send(hub, '/apis/authentication.k8s.io/v1/selfsubjectreviews', {
    ...credentials,
    method: 'POST',
    body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
  });
  return code === 201 ? JSON.parse(body).status.userInfo : `${code} ${JSON.parse(body).message}`;
}
const idToken = async (claims, kid?) => ({
  token: await provider.issuer.buildToken({
    kid,
    scopesOrTransform: (_header, payload) =>
      Object.assign(payload, { aud: 'umbra', email: 'dev@example.com', ...claims }),
  }),
});

beforeAll(async () => {
  folder = temporaryFolder('identity');
  await writeCertificates(folder.path, { server: 'CN=server', intruder: 'CN=admin, O=system:masters' });
  provider = new OAuth2Server(file('server.key'), file('server.crt'));
  await provider.issuer.keys.generate('RS256');
  await provider.start(0, '127.0.0.1');
  provider.issuer.url = `https://127.0.0.1:${provider.address().port}`;
  hub = await startHub({
    flags: [
      '--oidc-issuer-url',
      provider.issuer.url,
      '--oidc-client-id',
      'umbra',
      '--oidc-ca-file',
      file('ca.crt'),
      '--oidc-username-claim',
      'email',
      '--oidc-groups-claim',
      'teams',
    ],
  });
});
afterAll(async () => {
  await hub?.stop();
  await provider?.stop();
  folder?.remove();
});

describe('OIDC', () => {
  it('maps claims to a user, whose groups get their Grants', async () => {
    const credentials = await idToken({ teams: ['platform'] });
    expect(await whoIs(credentials)).toEqual({
      username: 'dev@example.com',
      groups: ['platform', 'system:authenticated'],
    });
    await applyAll(
      hub,
      grant('platform', '', { subjects: [{ kind: 'Group', name: 'platform' }], role: 'view', namespaces: ['default'] }),
    );
    expect((await send(hub, '/api/v1/namespaces/default/configmaps', credentials)).code).toBe(200);
  });

  it("follows the provider's key rotation", async () => {
    const credentials = await idToken({}, (await provider.issuer.keys.generate('ES256')).kid);
    await expect.poll(() => whoIs(credentials)).toMatchObject({ username: 'dev@example.com' });
  });

  it.each([
    [{ teams: ['system:masters'] }, /reserved/],
    [{ email: 'system:cluster:x' }, /reserved/],
    [{ email: 'a\r\nImpersonate-Group: b' }, /control characters/],
    [{ email_verified: false }, /not verified/],
    [{ aud: 'another' }, /"aud"/],
    [{ iss: 'https://another.invalid' }, /"iss"/],
    [{ exp: 1 }, /"exp"/],
  ])('refuses a token with %j', async (claims, message) => {
    const answer = await whoIs(await idToken(claims));
    expect([answer.slice(0, 3), answer]).toEqual(['401', expect.stringMatching(message)]);
  });
});

describe('hub tokens', () => {
  it('shows the secret once, stores only its hash, and stops at revocation', async () => {
    const token = (
      await hub.umbra(['token', 'create', '--user', 'dana', '--group', 'ops', '-o', 'token'])
    ).stdout.trim();
    expect(await whoIs({ token })).toEqual({ username: 'dana', groups: ['ops', 'system:authenticated'] });
    const stored = ['umbra.db', 'umbra.db-wal'].map((name) => readFileSync(join(hub.dataDir, name), 'latin1')).join();
    expect(stored + (await hub.kubectl(['get', 'tokens', '-o', 'yaml'])).stdout).not.toContain(token.slice(-48));
    await hub.kubectl(['delete', 'token', token.split('_')[1]]);
    expect(await whoIs({ token })).toMatch(/^401 .*revoked/);
  });

  it('stops at expiry', async () => {
    const token = await mintToken(hub, { user: { name: 'brief' }, ttlSeconds: 1 });
    await expect.poll(() => whoIs({ token })).toMatch(/^401 the token expired at/);
  });
});

describe('certificates', () => {
  async function request(name, subject) {
    const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
    const keys = await crypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
    const pem = (
      await Pkcs10CertificateRequestGenerator.create({ name: subject, keys, signingAlgorithm: algorithm })
    ).toString('pem');
    const object = await hub.client.create(
      manifest('certificates.k8s.io/v1', 'CertificateSigningRequest', name, {
        spec: { request: btoa(pem), signerName: 'kubernetes.io/kube-apiserver-client', usages: ['client auth'] },
      }),
    );
    return {
      object,
      key: `-----BEGIN PRIVATE KEY-----\n${Buffer.from(await crypto.subtle.exportKey('pkcs8', keys.privateKey)).toString('base64')}\n-----END PRIVATE KEY-----\n`,
    };
  }

  it("signs a person's request once it is approved, but never for a reserved name", async () => {
    const { object, key } = await request('erin', 'CN=erin, O=ops');
    await hub.kubectl(['certificate', 'approve', 'erin']);
    const cert = atob(await until('the certificate', async () => (await hub.client.get(object)).status.certificate));
    expect(await whoIs({ cert, key })).toEqual({ username: 'erin', groups: ['ops', 'system:authenticated'] });
    await expect(request('replica', 'CN=system:replica')).rejects.toThrow(/reserved/);
  });

  it('refuses a certificate from another authority', async () => {
    expect(await whoIs({ cert: readFileSync(file('intruder.crt')), key: readFileSync(file('intruder.key')) })).toMatch(
      /^401 the client certificate is not accepted/,
    );
  });

  it("serves an operator's own certificate, and picks up a new one with no restart", async ({ onTestFinished }) => {
    const own = temporaryFolder('own');
    await writeCertificates(own.path, { first: 'CN=first', second: 'CN=second' });
    const at = (name) => join(own.path, name);
    const other = await startHub({
      flags: ['--tls-cert-file', at('first.crt'), '--tls-key-file', at('first.key'), '--tls-ca-file', at('ca.crt')],
    });
    onTestFinished(() => other.stop().then(own.remove));
    const subject = async () => {
      const socket = connect({ host: '127.0.0.1', port: other.port, ca: readFileSync(at('ca.crt')) });
      await once(socket, 'secureConnect');
      return new X509Certificate(socket.getPeerCertificate().raw).subject + (socket.destroy() && '');
    };
    expect(await subject()).toBe('CN=first');
    for (const part of ['crt', 'key']) copyFileSync(at(`second.${part}`), at(`first.${part}`));
    await expect.poll(subject).toBe('CN=second');
    expect((await other.kubectl(['get', 'namespaces', '-o', 'name'])).stdout).toContain('namespace/default\n');
  });
});
