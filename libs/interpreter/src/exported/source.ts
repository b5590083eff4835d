import { ANNOTATION } from '@umbra/api';
import {
  arrayOrEmpty,
  hasCode,
  isJsonObject,
  jsonEqual,
  objectOrEmpty,
  parseJson,
  valueAt,
  type Json,
  type JsonObject,
  type KubeObject,
} from '@umbra/kube';
import { valuesAt } from '../read.js';
import type { Path } from './cluster-written.js';

/** Malformed text is no evidence, and no reason to refuse a write. */
function parsed(text: string | undefined): Json | undefined {
  try {
    return text === undefined ? undefined : parseJson(text);
  } catch (error) {
    if (hasCode(error, 400)) return undefined;
    throw error;
  }
}

/**
 * The manifest as it was read from a cluster, if it was. The hub replaces the `uid` and `managedFields` of what it is
 * sent, so they are taken from the copy of the file that `kubectl apply` keeps, or from the request that creates it.
 */
export function exportBehind(object: KubeObject, sentMetadata: JsonObject | undefined): Json | undefined {
  const applied = parsed(object.metadata.annotations?.[ANNOTATION.lastApplied]);
  const marks = ['uid', 'resourceVersion', 'creationTimestamp', 'managedFields'];
  return [applied, { ...object, metadata: sentMetadata }].find((found) =>
    marks.some((mark) => valueAt(found, ['metadata', mark])),
  );
}

/** The part of a manager's field set that is about one item of a list. A list that is owned whole has no parts. */
function ownedOfItem(owned: Json, item: Json): Json[] {
  const keyed = Object.entries(objectOrEmpty(owned)).filter(([step]) => step.startsWith('k:'));
  return keyed.flatMap(([step, below]) => {
    const key = Object.entries(objectOrEmpty(parsed(step.slice(2))));
    return key.every(([field, value]) => jsonEqual(valueAt(item, [field]) ?? value, value)) ? [below ?? {}] : [];
  });
}

/** The values at `path` that are in none of the field sets of `owners`. */
export function valuesAlong(value: Json | undefined, [step, ...rest]: Path, owners: Json[] = []): Json[] {
  if (value === undefined) return [];
  if (step === undefined) return owners.length === 0 ? [value] : [];
  if (step === '*')
    return arrayOrEmpty(value).flatMap((item) =>
      valuesAlong(
        item,
        rest,
        owners.flatMap((owned) => ownedOfItem(owned, item)),
      ),
    );
  const below = owners.map((owned) => valueAt(owned, [`f:${step}`])).filter(isJsonObject);
  return valuesAlong(valueAt(value, [step]), rest, below);
}

/** Each manager's field set. With none that covers the spec, the object was not tracked, and they prove nothing. */
export function ownersIn(exported: Json | undefined): Json[] | undefined {
  const owners = valuesAt(exported, 'metadata.managedFields.*.fieldsV1').filter(isJsonObject);
  return owners.some((owned) => 'f:spec' in owned) ? owners : undefined;
}
