import type { Json } from './object.js';

type Members = Record<string, Json | undefined>;

const hasMembers = (value: Json | undefined): boolean => typeof value === 'object' && value !== null;

/**
 * Replaces each part of `value` with the equal part of `model`, if that has one in the same place, so that the two take
 * less memory. The JSON of `value` stays as it was. Says whether the two are equal. Neither may be changed afterwards.
 */
export function shareWith(value: Json | undefined, model: Json | undefined): boolean {
  if (!hasMembers(value) || !hasMembers(model)) return value === model;
  if (Array.isArray(value) !== Array.isArray(model)) return false;
  const [own, other] = [value, model] as [Members, Members];
  const [names, otherNames] = [Object.keys(own), Object.keys(other)];
  let isEqual = names.length === otherNames.length;
  for (const [at, name] of names.entries()) {
    const isInPlace = name === otherNames[at];
    const isShared = (isInPlace || Object.hasOwn(other, name)) && shareWith(own[name], other[name]);
    if (isShared) own[name] = other[name];
    isEqual &&= isInPlace && isShared;
  }
  return isEqual;
}
