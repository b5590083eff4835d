import { duplicateValue, forbiddenValue, tooLong, unsupportedValue } from './causes.js';
import { MAX_CAUSES } from './conform.js';
import { itemKey } from './fields/list-items.js';
import { canonicalJson, formatPath, ownField } from './json.js';
import type { Kind } from './kind.js';
import { dnsLabelRule, dnsSubdomainRule, qualifiedNameRule, validateLabels, validateName } from './names.js';
import { isJsonObject, type Json, type KubeObject, type ObjectMeta } from './object.js';
import { fieldSchema, isTextMap, type Limits, type Schema } from './schema.js';
import { invalidValue, requiredValue, type StatusCause } from './status.js';

const MAX_ANNOTATION_BYTES = 256 * 1024;
const STANDARD_FINALIZERS = ['kubernetes', 'orphan', 'foregroundDeletion'];

const enumSets = new WeakMap<Json[], Set<string>>();

function isOneOf(value: Json, choices: Json[]): boolean {
  const set = enumSets.get(choices) ?? new Set(choices.map(canonicalJson));
  enumSets.set(choices, set);
  return set.has(canonicalJson(value));
}

function checkNumber(value: number, limits: Limits): string | undefined {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum, multipleOf } = limits;
  if (value < minimum || (exclusiveMinimum && value === minimum)) {
    return `should be greater than ${exclusiveMinimum ? '' : 'or equal to '}${minimum}`;
  }
  if (value > maximum || (exclusiveMaximum && value === maximum)) {
    return `should be less than ${exclusiveMaximum ? '' : 'or equal to '}${maximum}`;
  }
  const quotient = value / (multipleOf ?? value);
  return Math.abs(quotient - Math.round(quotient)) > 1e-9 ? `should be a multiple of ${multipleOf}` : undefined;
}

function checkCount(
  field: string,
  count: number,
  [least = 0, most = Infinity]: (number | undefined)[],
): StatusCause | undefined {
  if (count > most)
    return { reason: 'FieldValueTooMany', field, message: `Too many: ${count}: must have at most ${most} items` };
  return count < least ? invalidValue(field, count, `should have at least ${least} items`) : undefined;
}

function checkLimits(value: Json, limits: Limits, field: string): StatusCause | undefined {
  if (limits.enum && !isOneOf(value, limits.enum)) return unsupportedValue(field, value, limits.enum);
  if (Array.isArray(value)) return checkCount(field, value.length, [limits.minItems, limits.maxItems]);
  if (isJsonObject(value))
    return checkCount(field, Object.keys(value).length, [limits.minProperties, limits.maxProperties]);
  let problem = typeof value === 'number' ? checkNumber(value, limits) : undefined;
  if (typeof value === 'string') {
    const { minLength = 0, maxLength = Infinity, pattern } = limits;
    const length = minLength > 0 || value.length > maxLength ? [...value].length : value.length;
    if (length > maxLength) return tooLong(field, maxLength);
    if (length < minLength) problem = `should be at least ${minLength} chars long`;
    else if (pattern && !pattern(value)) problem = `should match '${limits.patternSource}'`;
  }
  return problem === undefined ? undefined : invalidValue(field, value, problem);
}

/** Checks a well-typed value, with its defaults, against its schema's limits and rules. */
export function validateValue(root: Json, rootSchema: Schema, builtin: boolean): StatusCause[] {
  const causes: StatusCause[] = [];
  const path: (string | number)[] = [];
  // Go cannot tell an empty string or list from an absent one.
  const isUnset = (value: Json | undefined): boolean =>
    value === undefined || (builtin && (value === '' || (Array.isArray(value) && value.length === 0)));

  const visitMember = (step: string | number, value: Json | undefined, schema: Schema | undefined): void => {
    if (!schema || value === undefined || value === null || isUnset(value) || causes.length >= MAX_CAUSES) return;
    path.push(step);
    visit(value, schema);
    path.pop();
  };

  const visit = (value: Json, schema: Schema): void => {
    const broken = schema.limits && checkLimits(value, schema.limits, formatPath(path));
    if (broken) causes.push(broken);
    if (Array.isArray(value)) {
      const keys = schema.listType && !builtin ? new Set<string>() : undefined;
      value.forEach((item, index) => {
        if (keys) {
          const key = itemKey(item, schema);
          if (keys.has(key)) causes.push(duplicateValue(formatPath([...path, index]), JSON.parse(key.slice(2))));
          keys.add(key);
        }
        visitMember(index, item, schema.items);
      });
    } else if (isJsonObject(value)) {
      for (const key of schema.required ?? []) {
        if (isUnset(ownField(value, key))) causes.push(requiredValue(formatPath([...path, key])));
      }
      if (!isTextMap(schema)) for (const key in value) visitMember(key, value[key], fieldSchema(schema, key));
      causes.push(...(schema.rules?.validate?.(value, formatPath(path)).slice(0, MAX_CAUSES) ?? []));
    }
  };

  visit(root, rootSchema);
  return causes;
}

function validateAnnotations({ annotations = {} }: ObjectMeta): StatusCause[] {
  const entries = Object.entries(annotations);
  const bytes = entries.reduce((sum, [key, value]) => sum + key.length + Buffer.byteLength(value), 0);
  return [
    ...entries.flatMap(([key]) => validateName(qualifiedNameRule, key.toLowerCase(), 'metadata.annotations')),
    ...(bytes > MAX_ANNOTATION_BYTES ? [tooLong('metadata.annotations', MAX_ANNOTATION_BYTES)] : []),
  ];
}

function validateFinalizers(
  { finalizers = [] }: ObjectMeta,
  previous: ObjectMeta | undefined,
  kind: Kind,
): StatusCause[] {
  const field = 'metadata.finalizers';
  const causes = finalizers.flatMap((name, index) =>
    kind.origin === 'builtin' && !name.includes('/') && ![...STANDARD_FINALIZERS, kind.cleanupFinalizer].includes(name)
      ? [
          invalidValue(
            `${field}[${index}]`,
            name,
            'name is neither a standard finalizer name nor is it fully qualified',
          ),
        ]
      : validateName(qualifiedNameRule, name, field),
  );
  if (finalizers.includes('orphan') && finalizers.includes('foregroundDeletion')) {
    causes.push(invalidValue(field, finalizers, 'finalizer orphan and foregroundDeletion cannot be both set'));
  }
  const before = new Set(previous?.finalizers);
  if (previous?.deletionTimestamp && finalizers.some((name) => !before.has(name))) {
    causes.push(forbiddenValue(field, 'no new finalizers can be added if the object is being deleted'));
  }
  return causes;
}

function validateMetadata(metadata: ObjectMeta, previous: ObjectMeta | undefined, kind: Kind): StatusCause[] {
  const { name, generateName, namespace = '', ownerReferences = [] } = metadata;
  const nameRule = kind.nameRule ?? dnsSubdomainRule;
  const controllers = ownerReferences.filter((owner) => owner.controller);
  return [
    ...(generateName ? validateName(nameRule, generateName.replace(/-$/, 'a'), 'metadata.generateName') : []),
    ...(name
      ? validateName(nameRule, name, 'metadata.name')
      : [requiredValue('metadata.name', 'name or generateName is required')]),
    ...(kind.namespaced ? validateName(dnsLabelRule, namespace, 'metadata.namespace') : []),
    ...validateLabels(metadata.labels, 'metadata.labels'),
    ...validateAnnotations(metadata),
    ...validateFinalizers(metadata, previous, kind),
    ...(controllers.length > 1
      ? [invalidValue('metadata.ownerReferences', controllers, 'only one may be the controller')]
      : []),
  ];
}

/** All that is wrong with a well-typed object. Both objects come with their defaults. */
export function validateObject(object: KubeObject, previous: KubeObject | undefined, kind: Kind): StatusCause[] {
  const { status, ...authored } = object;
  const metadata = { ...object.metadata, managedFields: undefined };
  const required = kind.schema.required?.filter((key) => key !== 'status');
  return [
    ...validateMetadata(metadata, previous?.metadata, kind),
    ...validateValue(
      { ...(kind.hubOnly ? object : authored), metadata },
      { ...kind.schema, required },
      kind.origin === 'builtin',
    ),
    ...(kind.validate?.(object, previous) ?? []),
  ].slice(0, MAX_CAUSES);
}
