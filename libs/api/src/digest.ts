import { createHash, hash, X509Certificate, type KeyObject } from 'node:crypto';

/** A short name for some content: 96 bits of its SHA-256. */
export function digestOf(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, 16);
}

/** A whole digest, in characters that an object's name may have. */
export function hexDigestOf(text: string): string {
  return hash('sha256', text);
}

export function fingerprintOf(publicKey: KeyObject): string {
  return createHash('sha256')
    .update(publicKey.export({ type: 'spki', format: 'der' }))
    .digest('hex');
}

/** What `--ca-hash` pins: the SHA-256 of the certificate's public key, as with kubeadm. */
export function caHashOf(certificatePem: string): string {
  return `sha256:${fingerprintOf(new X509Certificate(certificatePem).publicKey)}`;
}
