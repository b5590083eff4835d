export type StatusCause = { reason: string; message: string; field?: string };

export type StatusDetails = {
  name?: string;
  group?: string;
  kind?: string;
  uid?: string;
  causes?: StatusCause[];
  retryAfterSeconds?: number;
};

export type Status = {
  kind: 'Status';
  apiVersion: 'v1';
  metadata: Record<string, never>;
  status: 'Success' | 'Failure';
  message?: string;
  reason?: string;
  details?: StatusDetails;
  code?: number;
};

/** A failure as the Kubernetes API states it. Callers branch on `code` and `reason`, never on the message. */
export class StatusError extends Error {
  override readonly name: string = 'StatusError';

  constructor(
    readonly code: number,
    readonly reason: string,
    message: string,
    readonly details?: StatusDetails,
  ) {
    super(message);
  }

  toStatus(): Status {
    const { message, reason, details, code } = this;
    return { kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Failure', message, reason, details, code };
  }
}

export function hasCode(error: unknown, code: number): error is StatusError {
  return error instanceof StatusError && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export const badRequest = (message: string): StatusError => new StatusError(400, 'BadRequest', message);
export const unauthorized = (message: string): StatusError => new StatusError(401, 'Unauthorized', message);
export const forbidden = (message: string): StatusError => new StatusError(403, 'Forbidden', message);
export const methodNotAllowed = (message: string): StatusError => new StatusError(405, 'MethodNotAllowed', message);
export const conflict = (message: string): StatusError => new StatusError(409, 'Conflict', message);
export const unavailable = (message: string): StatusError => new StatusError(503, 'ServiceUnavailable', message);

export function tooManyRequests(message: string, retryAfterSeconds: number): StatusError {
  return new StatusError(429, 'TooManyRequests', message, { retryAfterSeconds });
}

export function notFound({ group, plural }: { group: string; plural: string }, name: string): StatusError {
  const message = `${plural}${group && `.${group}`} ${JSON.stringify(name)} not found`;
  return new StatusError(404, 'NotFound', message, { name, group: group || undefined, kind: plural });
}

export function invalid(
  { group, kind }: { group: string; kind: string },
  name: string,
  causes: StatusCause[],
): StatusError {
  const lines = causes.map((cause) => `${cause.field ?? '<nil>'}: ${cause.message}`).join(', ');
  const message = `${kind}${group && `.${group}`} ${JSON.stringify(name)} is invalid: ${causes.length > 1 ? `[${lines}]` : lines}`;
  return new StatusError(422, 'Invalid', message, { name, group: group || undefined, kind, causes });
}

export function invalidValue(field: string, value: unknown, detail: string): StatusCause {
  return { reason: 'FieldValueInvalid', field, message: `Invalid value: ${JSON.stringify(value)}: ${detail}` };
}

export function requiredValue(field: string, detail?: string): StatusCause {
  return { reason: 'FieldValueRequired', field, message: detail ? `Required value: ${detail}` : 'Required value' };
}
