import { STATUS_CODES, type IncomingMessage } from 'node:http';
import { isJsonObject, StatusError, type Status } from '@umbra/kube';

/** The server was not reached, or the connection broke. A write that threw this may or may not have happened. */
export class ConnectionError extends Error {
  override readonly name = 'ConnectionError';
  /** The system's or TLS's name for the cause, such as `ECONNREFUSED`. */
  readonly code: string | undefined;

  constructor(server: string, cause: unknown) {
    const { code, message } = cause as Partial<NodeJS.ErrnoException>;
    super(`the connection to ${server} failed: ${message || code}`, { cause });
    this.code = code;
  }
}

/** No usable server and credentials were found. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
}

export function errorFromStatus(status: Partial<Status>, code = status.code ?? 500): StatusError {
  const phrase = STATUS_CODES[code] ?? 'Unknown';
  return new StatusError(code, status.reason || phrase.replaceAll(' ', ''), status.message ?? phrase, status.details);
}

/** Load balancers and proxies answer in plain text or HTML, so not every failure is a Status. */
export function errorFromResponse({ statusCode = 500 }: IncomingMessage, body: string): StatusError {
  const parsed = parseOrUndefined(body);
  if (isJsonObject(parsed) && parsed.kind === 'Status') return errorFromStatus(parsed, statusCode);
  const text = body.trim().replace(/\s+/g, ' ').slice(0, 500);
  return errorFromStatus({ message: `the server answered ${statusCode}${text && `: ${text}`}` }, statusCode);
}

export function parseOrUndefined(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
