import 'reflect-metadata';
import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  webcrypto,
  type KeyObject,
  type X509Certificate,
} from 'node:crypto';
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

/** With no `issuer`, the certificate is signed by its own key. */
async function certifyAuthority(name: x509.Name, key: string, issuer?: Issuer): Promise<string> {
  const publicKey = toPublicKey(createPublicKey(key));
  const certificate = await x509.X509CertificateGenerator.create({
    subject: name,
    issuer: name,
    notBefore: new Date(Date.now() - BACKDATE_MS),
    notAfter: new Date(Date.now() + CA_LIFETIME_MS),
    publicKey,
    signingKey: issuer?.key ?? (await toSigningKey(key)),
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
      ...(issuer ? [issuer.keyIdentifier] : []),
    ],
  });
  return `${certificate.toString('pem')}\n`;
}

const newKey = (): string => toPem(generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey);

export async function createAuthority(): Promise<KeyPairPem> {
  const key = newKey();
  const name = toName({ commonName: `umbra-ca-${webcrypto.randomUUID().slice(0, 8)}`, organizations: [] });
  return { key, cert: await certifyAuthority(name, key) };
}

/**
 * A link is the certificate of a new CA, signed by the one before it. With the links, an agent that knows only an old CA
 * can verify the hub. The CA keeps its name, because only such a link is exempt from the old CA's path length of 0.
 */
export type AuthorityRecord = KeyPairPem & {
  /** The CA that will take over, during a rotation. */
  next?: KeyPairPem & { link: string };
  /** The earlier CAs, newest first, each with the link that it signed. Their keys are gone. */
  retired?: { cert: string; link: string }[];
};

export async function beginRotation(record: AuthorityRecord): Promise<AuthorityRecord> {
  const [issuer, key] = [await toIssuer(record), newKey()];
  const [cert, link] = [await certifyAuthority(issuer.name, key), await certifyAuthority(issuer.name, key, issuer)];
  return { ...record, next: { key, cert, link } };
}

export function endRotation(record: AuthorityRecord): AuthorityRecord {
  const { cert, next, retired = [] } = record;
  return next ? { key: next.key, cert: next.cert, retired: [{ cert, link: next.link }, ...retired] } : record;
}

const isSignedBy = (certificate: X509Certificate, { cert }: KeyPairPem): boolean =>
  certificate.verify(createPublicKey(cert));

/**
 * The hub's certificate authority. During a rotation the new CA signs for clients, and the old one still signs for
 * servers, so that every kubeconfig works.
 */
export class Authority {
  static readonly #ofRecord = new WeakMap<AuthorityRecord, Authority>();
  readonly #record: AuthorityRecord;
  readonly #issuers: Partial<Record<'server' | 'client', Promise<Issuer>>> = {};

  constructor(record: AuthorityRecord) {
    this.#record = record;
  }

  /** The same one for as long as the record is. */
  static of(record: AuthorityRecord): Authority {
    const authority = Authority.#ofRecord.get(record) ?? new Authority(record);
    Authority.#ofRecord.set(record, authority);
    return authority;
  }

  get isRotating(): boolean {
    return this.#record.next !== undefined;
  }

  get hasRetired(): boolean {
    return this.#record.retired !== undefined;
  }

  /** What clients should trust. The CA that signs for servers comes first, since `--ca-hash` pins the first. */
  get trust(): string {
    return this.#record.cert + (this.#record.next?.cert ?? '');
  }

  /** Every CA that there has been. A client's certificate gets through the handshake by these, and is then judged. */
  get known(): string {
    return this.trust + (this.#record.retired ?? []).map(({ cert }) => cert).join('');
  }

  /** Whether the CA that now signs for clients has signed a certificate. */
  wouldIssue(certificate: X509Certificate): boolean {
    return isSignedBy(certificate, this.#record.next ?? this.#record);
  }

  /** Whether a CA that is not retired has signed a certificate. */
  vouchesFor(certificate: X509Certificate): boolean {
    return isSignedBy(certificate, this.#record) || this.wouldIssue(certificate);
  }

  /** A server's certificate is followed by the links. */
  async sign(publicKey: KeyObject, { subject, lifetimeMs, hosts }: CertificateOrder): Promise<string> {
    const { next = this.#record, retired = [] } = this.#record;
    const issuer = await (this.#issuers[hosts ? 'server' : 'client'] ??= toIssuer(hosts ? this.#record : next));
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
    const links = hosts ? retired.map(({ link }) => link) : [];
    return `${certificate.toString('pem')}\n${links.join('')}`;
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
