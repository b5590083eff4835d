import { hash } from 'node:crypto';
import {
  builtinSchema,
  conform,
  fieldSchema,
  isJsonObject,
  objectOrEmpty,
  valueAt,
  withDefaults,
  type Json,
  type JsonObject,
  type KubeObject,
  type Schema,
} from '@umbra/kube';

/** One letter for each hexadecimal digit. There are no vowels, so that no word is spelt by chance. */
const HASH_ALPHABET = 'bcdfghjklmnpqrst';
export const HASH_LENGTH = 10;

const podTemplateSchema = (): Schema => builtinSchema('io.k8s.api.core.v1.PodTemplateSpec');

export function podTemplateOf(workload: KubeObject): JsonObject {
  return objectOrEmpty(valueAt(workload, ['spec', 'template']));
}

/** Sorts keys, and drops each `false` that Go leaves out. */
function respell(value: Json, schema: Schema | undefined, keepUnknown: boolean): Json {
  if (Array.isArray(value)) return value.map((item) => respell(item, schema?.items, keepUnknown));
  if (!isJsonObject(value)) return value;
  const members: [string, Json][] = [];
  for (const key of Object.keys(value).sort()) {
    const [member, field] = [value[key], fieldSchema(schema, key)];
    if (member === undefined || (member === false && field?.omitZero)) continue;
    if (field || keepUnknown) members.push([key, respell(member, field, keepUnknown)]);
  }
  return Object.fromEntries(members);
}

/**
 * A pod template as a cluster would store it: with its defaults, with sorted keys, and without a `false` that Go leaves
 * out. Two templates are the same version if they have the same normal form.
 */
export function normalForm(template: JsonObject, { keepUnknown = true } = {}): JsonObject {
  const schema = podTemplateSchema();
  return respell(withDefaults(template, schema), schema, keepUnknown) as JsonObject;
}

/** A pod template from a request in the form in which it would be stored, or nothing if it has a wrong type in it. */
export function conformed(template: Json | undefined): JsonObject | undefined {
  if (!isJsonObject(template)) return undefined;
  const { value, causes } = conform(template, podTemplateSchema(), { builtin: true });
  return causes.length === 0 ? value : undefined;
}

/** Names a version, given in normal form. The workload's UID goes in, so that no two workloads share a name. */
export function hashOf(workload: KubeObject, normal: JsonObject): string {
  const digits = hash('sha256', `${workload.metadata.uid}${JSON.stringify(normal)}`, 'hex').slice(0, HASH_LENGTH);
  return digits.replace(/./g, (digit) => HASH_ALPHABET.charAt(parseInt(digit, 16)));
}
