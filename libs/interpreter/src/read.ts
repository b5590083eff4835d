import { arrayOrEmpty, isJsonObject, valueAt, type Json, type JsonObject } from '@umbra/kube';
import { LRUCache } from 'lru-cache';

const splitPaths = new LRUCache<string, readonly string[]>({ max: 1000 });

/** The same few paths are read from every cluster's report, and splitting one costs more than following it. */
function stepsOf(path: string): readonly string[] {
  if (!path.includes('.')) return [path];
  let steps = splitPaths.get(path);
  if (!steps) splitPaths.set(path, (steps = path.split('.')));
  return steps;
}

/** Every value at a dotted path, in which `*` is each item of a list or value of a map. */
export function valuesAt(root: Json | undefined, path: string): Json[] {
  const steps = stepsOf(path);
  const values: Json[] = [];
  const descend = (value: Json | undefined, depth: number): void => {
    if (value === undefined || value === null) return;
    const step = steps[depth];
    if (step === undefined) values.push(value);
    else if (step !== '*') descend(valueAt(value, [step]), depth + 1);
    else for (const item of isJsonObject(value) ? Object.values(value) : arrayOrEmpty(value)) descend(item, depth + 1);
  };
  descend(root, 0);
  return values;
}

export function textsAt(root: Json | undefined, path: string): string[] {
  return valuesAt(root, path).filter((value): value is string => typeof value === 'string' && value !== '');
}

export function textAt(root: Json | undefined, path: string): string | undefined {
  const value = valueAt(root, stepsOf(path));
  return typeof value === 'string' ? value : undefined;
}

export function numberAt(root: Json | undefined, path: string, absent = 0): number {
  const value = valueAt(root, stepsOf(path));
  return typeof value === 'number' ? value : absent;
}

export function conditionOf(object: Json | undefined, type: string): JsonObject | undefined {
  return arrayOrEmpty(valueAt(object, ['status', 'conditions']))
    .filter(isJsonObject)
    .find((found) => found.type === type);
}

export function holds(object: Json | undefined, type: string): boolean {
  return conditionOf(object, type)?.status === 'True';
}
