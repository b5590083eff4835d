import type { KindRules } from '../kind.js';
import { valueAt, type Json, type JsonObject, type KubeObject } from '../object.js';
import type { TypeRules } from '../schema.js';

/** What a family of built-in kinds does beyond its structure. */
export type Family = {
  /** By `<apiVersion>/<kind>`. */
  kinds: Record<string, KindRules>;
  /** By the end of the OpenAPI name, such as `core.v1.Container`. */
  types: Record<string, TypeRules>;
};

export function textOf(value: Json | undefined): string {
  return value === undefined || typeof value === 'object' ? '' : String(value);
}

/** Field selectors that are named by the path they read, each with what an absent value reads as. */
export function selectable(absent: Record<string, string>): KindRules['selectableFields'] {
  const read = (field: string, fallback: string) => (object: KubeObject) =>
    textOf(valueAt(object, field.split('.'))) || fallback;
  return Object.fromEntries(Object.entries(absent).map(([field, fallback]) => [field, read(field, fallback)]));
}

/** Defaults that depend on nothing. */
export function fixed(defaults: JsonObject): TypeRules {
  return { defaults: () => defaults };
}
