import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as x509 from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 24 * 60 * 60 * 1000;

/**
 * Writes a new authority as `ca.crt` and `ca.key`, and `NAME.crt` and `NAME.key` for each subject.
 * Each certificate is good for a client, and for a server on loopback. An `intermediate` authority is signed by a root
 * that is thrown away.
 */
export async function writeCertificates(
  folder: string,
  subjects: Record<string, string>,
  { intermediate = false } = {},
): Promise<void> {
  const validity = { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + 30 * DAY_MS) };
  const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
    webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const write = (name: string, certificate: x509.X509Certificate, key: webcrypto.CryptoKey): void => {
    writeFileSync(join(folder, `${name}.crt`), `${certificate.toString('pem')}\n`);
    writeFileSync(join(folder, `${name}.key`), KeyObject.from(key).export({ type: 'pkcs8', format: 'pem' }), {
      mode: 0o600,
    });
  };

  const caKeys = await newKeys();
  const ca = await x509.X509CertificateGenerator.create({
    ...validity,
    subject: 'CN=test authority',
    issuer: intermediate ? 'CN=test root' : 'CN=test authority',
    publicKey: caKeys.publicKey,
    signingKey: (intermediate ? await newKeys() : caKeys).privateKey,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  write('ca', ca, caKeys.privateKey);

  const loopback = new x509.SubjectAlternativeNameExtension([
    { type: 'ip', value: '127.0.0.1' },
    { type: 'dns', value: 'localhost' },
    // What a test's proxy is asked for.
    { type: 'dns', value: 'hub.test' },
    // Where pods look for their API server.
    { type: 'ip', value: '10.96.0.1' },
  ]);
  for (const [name, subject] of Object.entries(subjects)) {
    const { publicKey, privateKey } = await newKeys();
    const signing = { issuer: ca.subject, signingKey: caKeys.privateKey, signingAlgorithm: ALGORITHM };
    const certificate = await x509.X509CertificateGenerator.create({
      ...validity,
      ...signing,
      subject,
      publicKey,
      extensions: [loopback],
    });
    write(name, certificate, privateKey);
  }
}
