import 'reflect-metadata';
import { createPrivateKey, createPublicKey, generateKeyPairSync, webcrypto, type KeyObject } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import type { Subject } from './identity.js';

export type KeyPairPem = { key: string; cert: string };

export type CertificateOrder = {
  subject: Subject;
  lifetimeMs: number;
  /** Makes it a server's certificate for these names and addresses. Otherwise it is a client's. */
  hosts?: string[];
};

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const CA_LIFETIME_MS = 20 * 365 * 86_400_000;
/** For clocks that run behind the hub's. */
const BACKDATE_MS = 5 * 60_000;

const toPem = (key: KeyObject): string => key.export({ type: 'pkcs8', format: 'pem' }).toString();
const toPublicKey = (key: KeyObject): x509.PublicKey =>
  new x509.PublicKey(new Uint8Array(key.export({ type: 'spki', format: 'der' })));

function toSigningKey(pem: string): Promise<webcrypto.CryptoKey> {
  return webcrypto.subtle.importKey(
    'pkcs8',
    createPrivateKey(pem).export({ type: 'pkcs8', format: 'der' }),
    ALGORITHM,
    false,
    ['sign'],
  );
}

/** Values are given as plain strings, since the library would otherwise read escapes and `#` in them. */
function toName({ commonName, organizations }: Subject): x509.Name {
  return new x509.Name([
    ...organizations.map((name) => ({ O: [{ utf8String: name }] })),
    { CN: [{ utf8String: commonName }] },
  ]);
}

type Issuer = { name: x509.Name; key: webcrypto.CryptoKey; keyIdentifier: x509.Extension };

async function toIssuer({ key, cert }: KeyPairPem): Promise<Issuer> {
  const { subjectName: name, publicKey } = new x509.X509Certificate(cert);
  const keyIdentifier = await x509.AuthorityKeyIdentifierExtension.create(publicKey);
  return { name, key: await toSigningKey(key), keyIdentifier };
}

export async function createAuthority(): Promise<KeyPairPem> {
  const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const key = toPem(privateKey);
  const name = toName({ commonName: `umbra-ca-${webcrypto.randomUUID().slice(0, 8)}`, organizations: [] });
  const certificate = await x509.X509CertificateGenerator.create({
    subject: name,
    issuer: name,
    notBefore: new Date(Date.now() - BACKDATE_MS),
    notAfter: new Date(Date.now() + CA_LIFETIME_MS),
    publicKey: toPublicKey(publicKey),
    signingKey: await toSigningKey(key),
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(toPublicKey(publicKey)),
    ],
  });
  return { key, cert: `${certificate.toString('pem')}\n` };
}

/** The hub's certificate authority. */
export class Authority {
  readonly #pair: KeyPairPem;
  #issuer: Promise<Issuer> | undefined;

  constructor(pair: KeyPairPem) {
    this.#pair = pair;
  }

  get cert(): string {
    return this.#pair.cert;
  }

  async sign(publicKey: KeyObject, { subject, lifetimeMs, hosts }: CertificateOrder): Promise<string> {
    const issuer = await (this.#issuer ??= toIssuer(this.#pair));
    const names = hosts?.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
    const certificate = await x509.X509CertificateGenerator.create({
      subject: toName(subject),
      issuer: issuer.name,
      notBefore: new Date(Date.now() - BACKDATE_MS),
      notAfter: new Date(Date.now() + lifetimeMs),
      publicKey: toPublicKey(publicKey),
      signingKey: issuer.key,
      signingAlgorithm: ALGORITHM,
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([
          hosts ? x509.ExtendedKeyUsage.serverAuth : x509.ExtendedKeyUsage.clientAuth,
        ]),
        issuer.keyIdentifier,
        ...(names ? [new x509.SubjectAlternativeNameExtension(names)] : []),
      ],
    });
    return `${certificate.toString('pem')}\n`;
  }

  /** A new key with its certificate. */
  async issue(order: CertificateOrder): Promise<KeyPairPem> {
    const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    return { key: toPem(privateKey), cert: await this.sign(publicKey, order) };
  }
}

/** Throws unless the request is well formed, and signed by a key of sound strength that it holds. */
export async function readSigningRequest(pem: string): Promise<{ publicKey: KeyObject; subject: Subject }> {
  const request = new x509.Pkcs10CertificateRequest(pem);
  if (!(await request.verify())) throw new Error('its signature is wrong');
  const publicKey = createPublicKey({ key: Buffer.from(request.publicKey.rawData), type: 'spki', format: 'der' });
  if ((publicKey.asymmetricKeyDetails?.modulusLength ?? Infinity) < 2048)
    throw new Error('an RSA key needs at least 2048 bits');
  const { subjectName } = request;
  return {
    publicKey,
    subject: { commonName: subjectName.getField('CN')[0] ?? '', organizations: subjectName.getField('O') },
  };
}
