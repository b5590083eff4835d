import type { OverrideSpec } from '@umbra/api';
import { isJsonObject, objectOrEmpty, ownField, type KubeObject } from '@umbra/kube';

/** Stands for a value that is not shown. */
export const MASK = '***';

function masked(object: KubeObject | undefined, other: KubeObject | undefined, mark: string): KubeObject | undefined {
  if (object?.kind !== 'Secret' || !isJsonObject(object.data)) return object;
  const mask = ([key, value]: [string, unknown]): [string, string] => [
    key,
    !other || ownField(objectOrEmpty(other.data), key) === value ? MASK : `${MASK} (${mark})`,
  ];
  return { ...object, data: Object.fromEntries(Object.entries(object.data).map(mask)) };
}

/** Two versions of an object. Of a Secret they show which values differ, and none of them. */
export function maskedPair(
  first: KubeObject | undefined,
  second: KubeObject | undefined,
  marks: [string, string] = ['before', 'after'],
): [KubeObject | undefined, KubeObject | undefined] {
  return [masked(first, second, marks[0]), masked(second, first, marks[1])];
}

/** An override's spec with none of its values. */
export function maskSpec(spec: OverrideSpec): OverrideSpec {
  const overrides = spec.overrides?.map((patch) => ({ ...patch, value: patch.valueFrom ? undefined : MASK }));
  return { ...spec, overrides };
}
