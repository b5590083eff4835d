import {
  badRequest,
  conform,
  invalid,
  isJsonObject,
  jsonTypeOf,
  objectOrEmpty,
  type Json,
  type JsonObject,
  type Kind,
  type KubeObject,
  type StatusCause,
  type StatusError,
} from '@umbra/kube';
import type { Target } from './request.js';

type Context = Pick<Target, 'kind' | 'name' | 'fieldValidation' | 'warn'>;

export interface DecodeOptions {
  /** The object that was patched to get this one. Faults that it had already are not this request's. */
  patched?: KubeObject;
  /** Whether the body is the partial object of a server-side apply. */
  partial?: boolean;
}

/** Refuses, warns of or ignores unknown and repeated fields, as the request says. */
export function reportFields(
  context: Pick<Context, 'fieldValidation' | 'warn'>,
  problems: string[],
  refuse: (message: string) => StatusError = badRequest,
): void {
  if (problems.length === 0 || context.fieldValidation === 'Ignore') return;
  if (context.fieldValidation === 'Strict') throw refuse(`strict decoding error: ${problems.join(', ')}`);
  for (const problem of problems) context.warn(problem);
}

export function newCauses(causes: StatusCause[], earlier: () => StatusCause[]): StatusCause[] {
  if (causes.length === 0) return causes;
  const known = new Set(earlier().map(({ field, message }) => `${field} ${message}`));
  return causes.filter(({ field, message }) => !known.has(`${field} ${message}`));
}

function checkType({ apiVersion, kind }: JsonObject, expected: Kind, mayOmit: boolean): void {
  for (const [field, given, wanted] of [
    ['apiVersion', apiVersion, expected.apiVersion],
    ['kind', kind, expected.kind],
  ] as const) {
    if (given === wanted || (mayOmit && !given)) continue;
    throw badRequest(`the ${field} in the body (${JSON.stringify(given ?? '')}) does not match the URL's (${wanted})`);
  }
}

/** Makes a well-typed object of the kind from a body, or says why it is not one. */
export function decodeObject(context: Context, body: Json, { patched, partial }: DecodeOptions = {}): KubeObject {
  const { kind } = context;
  const builtin = kind.origin === 'builtin';
  if (!isJsonObject(body))
    throw badRequest(`the body must be a ${kind.kind} object, and is of type ${jsonTypeOf(body)}`);
  checkType(body, kind, builtin && !partial);

  const { value, unknown, causes } = conform(body, kind.schema, { builtin, keepEmpty: partial });
  const before = patched && causes.length + unknown.length > 0 ? conform(patched, kind.schema, { builtin }) : undefined;
  const refuse = (message: string): StatusError =>
    patched
      ? invalid(kind, context.name, [{ reason: 'FieldValueInvalid', field: 'patch', message }])
      : badRequest(`${kind.kind} in version "${kind.version}" cannot be handled as a ${kind.kind}: ${message}`);

  const errors = newCauses(causes, () => before?.causes ?? []);
  if (errors.length > 0) {
    // As in Kubernetes, what Go could not have decoded is a bad request, and the rest is an invalid object.
    const name = objectOrEmpty(value.metadata).name;
    const decodable = !builtin && !errors.some(({ field }) => field?.startsWith('metadata'));
    if (decodable) throw invalid(kind, typeof name === 'string' ? name : context.name, errors);
    throw refuse(errors.map(({ field, message }) => `${field}: ${message}`).join(', '));
  }
  const strange = unknown.filter((field) => !before?.unknown.includes(field));
  reportFields(
    context,
    strange.map((field) => `unknown field ${JSON.stringify(field)}`),
    refuse,
  );

  const object = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { name: '' } };
  const typed = { ...object, ...value, ...object, metadata: { name: '', ...objectOrEmpty(value.metadata) } };
  return kind.normalize?.(typed) ?? typed;
}

/** Puts the URL's name and namespace in an object that has none, and refuses one that has others. */
export function identify({ kind, namespace, name }: Target, object: KubeObject): KubeObject {
  const { metadata } = object;
  if (name !== '' && metadata.name !== name) {
    throw badRequest(`the name of the object (${metadata.name}) does not match the name on the URL (${name})`);
  }
  if (kind.namespaced && metadata.namespace && metadata.namespace !== namespace) {
    throw badRequest(
      `the namespace of the object (${metadata.namespace}) does not match the namespace on the URL (${namespace})`,
    );
  }
  return { ...object, metadata: { ...metadata, namespace: namespace || undefined } };
}
