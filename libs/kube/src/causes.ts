import type { StatusCause } from './status.js';

export function unsupportedValue(field: string, value: unknown, supported: readonly unknown[]): StatusCause {
  const choices = supported.map((choice) => JSON.stringify(choice)).join(', ');
  const message = `Unsupported value: ${JSON.stringify(value)}: supported values: ${choices}`;
  return { reason: 'FieldValueNotSupported', field, message };
}

export function duplicateValue(field: string, value: unknown): StatusCause {
  return { reason: 'FieldValueDuplicate', field, message: `Duplicate value: ${JSON.stringify(value)}` };
}

export function forbiddenValue(field: string, detail: string): StatusCause {
  return { reason: 'FieldValueForbidden', field, message: `Forbidden: ${detail}` };
}

export function tooLong(field: string, maxBytes: number): StatusCause {
  return { reason: 'FieldValueTooLong', field, message: `Too long: may not be more than ${maxBytes} bytes` };
}

export function wrongType(field: string, found: string, expected: string): StatusCause {
  const message = `Invalid value: ${JSON.stringify(found)}: must be of type ${expected}`;
  return { reason: 'FieldValueTypeInvalid', field, message };
}
