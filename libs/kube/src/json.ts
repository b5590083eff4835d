import { isJsonObject, type Json, type JsonObject } from './object.js';
import { badRequest, messageOf, StatusError } from './status.js';
import type { Steps } from './steps.js';

/** The deepest nesting of any document. Every recursive walk in this library counts on it. */
export const MAX_DEPTH = 100;

export const tooDeep = (): StatusError => badRequest(`the document is nested more than ${MAX_DEPTH} levels deep`);

/** The most values in a request body. The work of a write follows their number, more than its bytes. */
export const MAX_VALUES = 100_000;

export function tooManyValues(): StatusError {
  return new StatusError(413, 'RequestEntityTooLarge', `the document has more than ${MAX_VALUES} values`);
}

export function countValues(value: Json | undefined): number {
  if (typeof value !== 'object' || value === null) return 1;
  if (Array.isArray(value)) return value.reduce((count: number, item) => count + countValues(item), 1);
  return Object.keys(value).reduce((count, key) => count + countValues(value[key]), 1);
}

export function inexactInteger(field: string): StatusError {
  return badRequest(`${field || 'value'}: an integer beyond ±${Number.MAX_SAFE_INTEGER} cannot be kept exactly`);
}

export function ownField(object: JsonObject | undefined, key: string): Json | undefined {
  return object !== undefined && Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Assigns in place, treating `__proto__` as the plain key that it is in JSON. */
export function setField(object: JsonObject, key: string, value: Json): void {
  if (key !== '__proto__') object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

export function removeField(object: JsonObject, key: string): void {
  Reflect.deleteProperty(object, key);
}

/** New values for some fields of an object. `undefined` removes a field. */
export type Edits = Map<string, Json | undefined>;

/**
 * A copy with these edits, or the object itself if there are none. Listing the keys of a wide object takes as long as
 * all else that is done with them, so a caller that has them passes them on.
 */
export function withEdits(object: JsonObject, edits: Edits | undefined, keys?: readonly string[]): JsonObject {
  if (!edits?.size) return object;
  const edited: JsonObject = {};
  for (const key of keys ?? Object.keys(object)) {
    const value = edits.has(key) ? edits.get(key) : object[key];
    if (value !== undefined) setField(edited, key, value);
  }
  for (const [key, value] of edits)
    if (value !== undefined && !Object.hasOwn(object, key)) setField(edited, key, value);
  return edited;
}

/** `items.map(change)`, but the same list if no item changes. */
export function mapItems(items: Json[], change: (item: Json, index: number) => Json): Json[] {
  const changed = items.map(change);
  return changed.every((item, index) => item === items[index]) ? items : changed;
}

export function objectOrEmpty(value: Json | undefined): JsonObject {
  return isJsonObject(value) ? value : {};
}

export function arrayOrEmpty(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function jsonTypeOf(value: Json): string {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  return Number.isInteger(value) ? 'integer' : typeof value;
}

export function formatPath(steps: readonly (string | number)[]): string {
  return steps.map((step, at) => (typeof step === 'number' ? `[${step}]` : at === 0 ? step : `.${step}`)).join('');
}

/**
 * Refuses nesting beyond the limit, and numbers that would not come back as they were written. What `root` shares with
 * `checked`, at the same path, is passed over.
 */
export function checkJson(root: Json, checked?: Json): void {
  const path: (string | number)[] = [];
  const visit = (step: string | number, value: Json | undefined, outer: Json | undefined): void => {
    if (typeof value === 'string') return;
    const known = typeof step === 'number' ? arrayOrEmpty(outer)[step] : ownField(objectOrEmpty(outer), step);
    if (value === known) return;
    path.push(step);
    check(value, known);
    path.pop();
  };
  const check = (value: Json | undefined, known: Json | undefined): void => {
    if (typeof value === 'number') {
      // Beyond 64 bits Kubernetes too reads a number as a float.
      const size = Math.abs(value);
      if (size > Number.MAX_SAFE_INTEGER && size <= 2 ** 64) throw inexactInteger(formatPath(path));
      if (!Number.isFinite(value)) throw badRequest(`${formatPath(path)}: ${value} is not a finite number`);
    } else if (typeof value === 'object' && value !== null) {
      if (path.length >= MAX_DEPTH) throw tooDeep();
      if (Array.isArray(value)) value.forEach((item, index) => visit(index, item, known));
      else for (const key in value) visit(key, value[key], known);
    }
  };
  check(root, checked);
}

/** The index of the quote that closes the string opening at `start`, or the end of the text. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let escapes = 0;
    while (text[end - escapes - 1] === '\\') escapes++;
    if (escapes % 2 === 0) return end;
  }
  return text.length;
}

/** Bounds the nesting before the parser allocates for it, and finds the repeated keys that it would hide. */
function scan(text: string, onDuplicate: ((field: string) => void) | undefined, maxValues: number): void {
  const path: (string | number)[] = [];
  const seen: (Set<string> | undefined)[] = [];
  let lastString = '';
  let commas = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    const top = path.length - 1;
    if (char === '"') {
      const end = endOfString(text, at);
      lastString = text.slice(at + 1, end);
      at = end;
    } else if (char === '{' || char === '[') {
      if (path.push(char === '[' ? 0 : '') > MAX_DEPTH) throw tooDeep();
      seen.push(undefined);
    } else if (char === '}' || char === ']') {
      path.pop();
      seen.pop();
    } else if (char === ',') {
      if (++commas > maxValues) throw tooManyValues();
      const step = path[top];
      if (typeof step === 'number') path[top] = step + 1;
    } else if (char === ':' && onDuplicate && top >= 0) {
      const keys = (seen[top] ??= new Set());
      path[top] = lastString;
      if (keys.has(lastString)) onDuplicate(formatPath(path));
      keys.add(lastString);
    }
  }
}

/**
 * Parses untrusted JSON within the limits of `checkJson`. Of two equal keys the last wins. A text that plainly has
 * more than `maxValues` is refused before it is parsed.
 */
export function parseJson(text: string, onDuplicate?: (field: string) => void, maxValues = Infinity): Json {
  scan(text, onDuplicate, maxValues);
  let value: Json;
  try {
    value = JSON.parse(text.startsWith('\uFEFF') ? text.slice(1) : text) as Json;
  } catch (error) {
    throw badRequest(`invalid JSON: ${messageOf(error)}`);
  }
  checkJson(value);
  return value;
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  if (!isJsonObject(value)) return JSON.stringify(value ?? null);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  const members = keys.sort().map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`);
  return `{${members.join(',')}}`;
}

/** As `JSON.stringify`, with a step for each value that lies `depth` levels down. */
export function* stringifyInSteps(value: Json, depth: number): Steps<string> {
  if (depth === 0 || typeof value !== 'object' || value === null) {
    yield;
    return JSON.stringify(value);
  }
  const isList = Array.isArray(value);
  let text = '';
  for (const [key, member] of Object.entries(value)) {
    if (member === undefined) continue;
    text += `${text && ','}${isList ? '' : `${JSON.stringify(key)}:`}${yield* stringifyInSteps(member, depth - 1)}`;
  }
  return isList ? `[${text}]` : `{${text}}`;
}
