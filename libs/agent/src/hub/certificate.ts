import { createPrivateKey, createPublicKey, webcrypto } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { AGENT_SIGNER } from '@umbra/api';
import type { Client } from '@umbra/client';
import { conditionOf, textAt } from '@umbra/interpreter';
import { hasCode, type KubeObject } from '@umbra/kube';
import { SetupError } from '@umbra/runtime';

const COLLECTION = '/apis/certificates.k8s.io/v1/certificatesigningrequests';
const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const MAX_POLL_MS = 2000;

/** The library is loaded here, since an agent that already has its certificate does not need it for weeks. */
async function signingRequestFor(keyPem: string): Promise<string> {
  await import('reflect-metadata');
  const { Pkcs10CertificateRequestGenerator } = await import('@peculiar/x509');
  const keys = {
    privateKey: await webcrypto.subtle.importKey(
      'pkcs8',
      createPrivateKey(keyPem).export({ type: 'pkcs8', format: 'der' }),
      ALGORITHM,
      false,
      ['sign'],
    ),
    publicKey: await webcrypto.subtle.importKey(
      'spki',
      createPublicKey(keyPem).export({ type: 'spki', format: 'der' }),
      ALGORITHM,
      true,
      ['verify'],
    ),
  };
  return (
    await Pkcs10CertificateRequestGenerator.create({ name: 'CN=umbra-agent', keys, signingAlgorithm: ALGORITHM })
  ).toString('pem');
}

export type CertificateRequest = {
  name: string;
  key: string;
  annotations?: Record<string, string>;
  onPending?: () => void;
  signal: AbortSignal;
};

/** Files a CertificateSigningRequest, unless one of that name is there already, and waits for the certificate. */
export async function requestCertificate(
  hub: Client,
  { name, key, annotations, onPending, signal }: CertificateRequest,
): Promise<string> {
  const spec = {
    request: Buffer.from(await signingRequestFor(key)).toString('base64'),
    signerName: AGENT_SIGNER,
    usages: ['digital signature', 'client auth'],
  };
  const body = {
    apiVersion: 'certificates.k8s.io/v1',
    kind: 'CertificateSigningRequest',
    metadata: { name, annotations },
    spec,
  };
  await hub.request({ method: 'POST', path: COLLECTION, body, signal }).catch((error: unknown) => {
    if (!hasCode(error, 409) || error.reason !== 'AlreadyExists') throw error;
  });
  for (let attempt = 0; ; attempt++) {
    const request = await hub.request<KubeObject>({ method: 'GET', path: `${COLLECTION}/${name}`, signal });
    const certificate = textAt(request, 'status.certificate');
    if (certificate) return Buffer.from(certificate, 'base64').toString();
    const failure = textAt(conditionOf(request, 'Failed'), 'message');
    if (failure ?? conditionOf(request, 'Denied'))
      throw new SetupError(`the hub refused the signing request ${name}: ${failure ?? 'an administrator denied it'}`);
    if (attempt === 0 && !conditionOf(request, 'Approved')) onPending?.();
    await sleep(Math.min(MAX_POLL_MS, 20 * 1.5 ** attempt), undefined, { signal });
  }
}
