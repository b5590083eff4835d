import { HELM_CHART, keyOf, mergeValues, type OverridePatch } from '@umbra/api';
import {
  groupKindOf,
  isJsonObject,
  jsonPatch,
  mergePatch,
  messageOf,
  objectOrEmpty,
  parseYaml,
  valueAt,
  withValueAt,
  type Json,
  type KubeObject,
} from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import { patchEmbedded, type EmbeddedPatch } from './embedded/patch.js';
import { changeImages } from './image.js';
import type { ClusterInfo } from './cluster-info.js';

export type OverrideContext = { cluster: ClusterInfo; strategicMerge(object: KubeObject, patch: Json): Json };

const VALUES = ['spec', 'values'];
const IMAGE_FIELDS = ['registry', 'repository', 'tag', 'digest', 'container'];

/** Each patch is parsed once. Its text leads from admission, which reads it first, to the stored copies of it. */
const byPatch = new WeakMap<OverridePatch, Json>();
const byText = new LRUCache<string, { value: Json }>({
  maxSize: 4 * 1024 * 1024,
  sizeCalculation: (_parsed, text) => text.length + 100,
});

/** The patch's value, parsed. It is shared, and must not be changed. Throws if it has the wrong shape for its type. */
export function parsePatch(patch: OverridePatch): Json {
  let parsed = byPatch.get(patch);
  if (parsed === undefined) {
    const { value: text = '' } = patch;
    const known = byText.get(text) ?? { value: parseYaml(text) };
    byText.set(text, known);
    byPatch.set(patch, (parsed = checkShape(patch, known.value)));
  }
  return parsed;
}

/** For a caller that parses a long text on another thread: `parsePatch` then finds its value ready. */
export const parsedPatchTexts = {
  has: (text: string): boolean => byText.has(text),
  set: (text: string, value: Json): void => void byText.set(text, { value }),
};

function checkShape({ type, fieldPath }: OverridePatch, value: Json): Json {
  const parsed = value ?? (type === 'Helm' ? {} : null);
  const isList = type === 'JSONPatch' || type === 'FieldJSONPatch';
  if (isList ? !Array.isArray(parsed) : !isJsonObject(parsed))
    throw new Error(`a ${type} must be ${isList ? 'a list of operations' : 'an object'}`);
  if (type.startsWith('Field') && !fieldPath?.startsWith('/'))
    throw new Error(`a ${type} needs a fieldPath that starts with a slash`);
  if (
    type === 'Image' &&
    Object.entries(parsed ?? {}).some(([field, part]) => !IMAGE_FIELDS.includes(field) || typeof part !== 'string')
  ) {
    throw new Error(`an Image takes only strings for ${IMAGE_FIELDS.join(', ')}`);
  }
  return parsed;
}

function variable(name: string, cluster: ClusterInfo): string {
  if (name === 'name' || name === 'id') return cluster[name];
  const label = name.slice('labels.'.length);
  const value = name.startsWith('labels.') && Object.hasOwn(cluster.labels, label) ? cluster.labels[label] : undefined;
  if (value === undefined) throw new Error(`\${cluster.${name}} has no value in ${cluster.name}`);
  return value;
}

/** Substitutes in parsed strings, so that a label's value can never become structure. */
function substitute(value: Json, cluster: ClusterInfo): Json {
  if (typeof value === 'string')
    return value.replace(/\$\{cluster\.([^}]{1,330})\}/g, (_, name: string) => variable(name, cluster));
  if (Array.isArray(value)) return value.map((item) => substitute(item, cluster));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, item && substitute(item, cluster)]));
}

function patchField(object: KubeObject, { fieldPath = '', fieldFormat }: OverridePatch, change: EmbeddedPatch): Json {
  const copied = jsonPatch({ object }, [{ op: 'copy', from: `/object${fieldPath}`, path: '/text' }]);
  if (!isJsonObject(copied) || typeof copied.text !== 'string') throw new Error(`${fieldPath} is not a string`);
  return jsonPatch(object, [
    { op: 'replace', path: fieldPath, value: patchEmbedded(copied.text, change, fieldFormat) },
  ]);
}

function applyPatch(object: KubeObject, patch: OverridePatch, context: OverrideContext): Json {
  const value = patch.substitute ? substitute(parsePatch(patch), context.cluster) : parsePatch(patch);
  switch (patch.type) {
    case 'JSONPatch':
      return jsonPatch(object, value);
    case 'MergePatch':
      return mergePatch(object, value);
    case 'StrategicMergePatch':
      return context.strategicMerge(object, value);
    case 'FieldJSONPatch':
      return patchField(object, patch, { operations: value });
    case 'FieldMergePatch':
      return patchField(object, patch, { merge: value });
    case 'Image':
      return changeImages(object, value as Record<string, string>);
    case 'Helm':
      if (groupKindOf(object) !== HELM_CHART) return object;
      if (patch.overrideChart) return mergePatch(object, value);
      return withValueAt(object, VALUES, mergeValues(objectOrEmpty(valueAt(object, VALUES)), objectOrEmpty(value)));
  }
}

function isSameObject(patched: Json, object: KubeObject): patched is KubeObject {
  if (
    !isJsonObject(patched) ||
    !isJsonObject(patched.metadata) ||
    patched.apiVersion !== object.apiVersion ||
    patched.kind !== object.kind
  )
    return false;
  return patched.metadata.name === object.metadata.name && patched.metadata.namespace === object.metadata.namespace;
}

/** The real error could quote the value. */
function secretFailure({ name, key }: { name: string; key: string }, value: string | undefined): string {
  return value === undefined
    ? `the hub has no Secret ${name} with the key ${key}`
    : `the key ${key} of the Secret ${name} is not a patch that fits`;
}

/** Applies the patches in order. Throws, naming the patch, if one fails or makes the object another one. */
export function applyPatches(
  object: KubeObject,
  patches: readonly OverridePatch[],
  context: OverrideContext,
): KubeObject {
  return patches.reduce((current, patch, index) => {
    try {
      const patched = applyPatch(current, patch, context);
      if (!isSameObject(patched, object)) throw new Error(`it changes the kind, name or namespace of ${keyOf(object)}`);
      return patched;
    } catch (error) {
      const why = patch.valueFrom ? secretFailure(patch.valueFrom.secretKeyRef, patch.value) : messageOf(error);
      throw new Error(`overrides[${index}]${patch.name ? ` (${patch.name})` : ''}: ${why}`, { cause: error });
    }
  }, object);
}
