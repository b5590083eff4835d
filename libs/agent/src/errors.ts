import { ConnectionError } from '@umbra/client';
import { messageOf, StatusError } from '@umbra/kube';

/** An order cannot be carried out yet, and nothing has failed. The message says what it waits for. */
export class Waiting extends Error {
  override readonly name = 'Waiting';
}

/** Why an order failed, for someone who reads it on the hub, where "the server" would seem to be the hub. */
export function describeFailure(error: unknown, type: { apiVersion: string; kind: string } | undefined): string {
  if (!type || !(error instanceof StatusError) || error.reason !== 'UnknownKind') return messageOf(error);
  return `the cluster does not serve ${type.kind} in ${type.apiVersion}; check its Kubernetes version and the APIs that it has enabled or installed`;
}

/** Whether TLS refused the other side's certificate, given the error's code. */
export const isCertificateError = (code = ''): boolean => /CERT|SIGNATURE|ISSUER/.test(code);

/**
 * Whether the same call may succeed later with nobody changing anything: the server was not reached, was busy, or
 * failed on its own side. A refusal, or a certificate that cannot be verified, needs a person.
 */
export function mayPass(error: unknown): boolean {
  if (error instanceof StatusError) return error.code === 429 || error.code >= 500;
  return error instanceof ConnectionError && !isCertificateError(error.code);
}
