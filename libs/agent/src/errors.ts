import { ConnectionError } from '@umbra/client';
import { StatusError } from '@umbra/kube';

/** An order cannot be carried out yet, and nothing has failed. The message says what it waits for. */
export class Waiting extends Error {
  override readonly name = 'Waiting';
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
