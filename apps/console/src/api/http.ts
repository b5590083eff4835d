import { CONSOLE } from '@umbra/api';
import { withQuery, type RequestOptions } from '@umbra/client/portable';
import { isJsonObject, StatusError, type Status } from '@umbra/kube';

/** Storage belongs to one origin, port included, as a cookie does not. All tabs share it, and so one session. */
export const PROOF_KEY = 'umbra-proof';
const TIMEOUT_MS = 60_000;

export const currentProof = (): string => localStorage.getItem(PROOF_KEY) ?? '';

export function errorOf({ code = 500, reason = 'Unknown', message = '', details }: Partial<Status>): StatusError {
  return new StatusError(code, reason, message || `the server answered ${code}`, details);
}

/** A cluster or a load balancer may answer in plain text. */
export function errorFromBody(code: number, body: string): StatusError {
  try {
    const parsed: unknown = JSON.parse(body);
    if (isJsonObject(parsed) && parsed.kind === 'Status') return errorOf({ ...parsed, code });
  } catch {
    // It is no Status.
  }
  return errorOf({ code, message: body.trim().slice(0, 500) });
}

export async function requestText(options: RequestOptions, proof = currentProof()): Promise<string> {
  const { method = 'GET', path, query, body, signal, timeoutMs = TIMEOUT_MS } = options;
  const headers = { accept: 'application/json', 'content-type': 'application/json', ...options.headers };
  let code: number;
  let text: string;
  try {
    const response = await fetch(withQuery(path, query), {
      method,
      headers: { ...headers, [CONSOLE.proofHeader]: proof },
      body: body === undefined || typeof body === 'string' ? body : JSON.stringify(body),
      signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
    });
    [code, text] = [response.status, await response.text()];
  } catch (cause) {
    signal?.throwIfAborted();
    const doubt = method === 'GET' ? '' : ', so this may or may not have been done';
    throw new Error(`the hub did not answer${doubt}`, { cause });
  }
  if (code >= 300) throw errorFromBody(code, text);
  return text;
}

export async function requestJson<T>(options: RequestOptions, proof?: string): Promise<T> {
  return JSON.parse(await requestText(options, proof)) as T;
}

export function openSocket(path: string, protocols: string[]): WebSocket {
  const url = location.origin.replace(/^http/, 'ws') + path;
  return new WebSocket(url, [...protocols, CONSOLE.proofProtocol + currentProof()]);
}
