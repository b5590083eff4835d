import { checkJson, MAX_DEPTH, ownField, removeField, setField } from './json.js';
import { isJsonObject, jsonEqual, type Json, type JsonObject } from './object.js';
import { badRequest, StatusError } from './status.js';

const MAX_OPERATIONS = 10_000;
/** Each `copy` can double a document. */
const MAX_COPIED_CHARS = 3 * 1024 * 1024;

type Container = Json[] | JsonObject;
type Place = { parent: Container; step: string };

/** A document under a patch, the containers in it that may be changed in place, and what `copy` has added to it. */
type Draft = { holder: JsonObject; own: Set<Container>; copied: number };

class Inapplicable extends Error {}

function clone(value: Json, depth = 0): Json {
  if (typeof value !== 'object' || value === null) return value;
  if (depth > MAX_DEPTH) throw new Inapplicable(`the result is nested more than ${MAX_DEPTH} levels deep`);
  if (Array.isArray(value)) return value.map((item) => clone(item, depth + 1));
  const copy: JsonObject = {};
  for (const [key, item] of Object.entries(value)) if (item !== undefined) setField(copy, key, clone(item, depth + 1));
  return copy;
}

/** As in Kubernetes, a negative index counts from the end. */
function indexIn(length: number, step: string): number {
  const index = /^-?\d+$/.test(step) ? Number(step) + (step.startsWith('-') ? length : 0) : -1;
  if (index < 0 || index >= length) throw new Inapplicable(`the list has no index ${JSON.stringify(step)}`);
  return index;
}

function find({ parent, step }: Place): Json | undefined {
  return Array.isArray(parent) ? parent[indexIn(parent.length, step)] : ownField(parent, step);
}

function read(place: Place): Json {
  const value = find(place);
  if (value === undefined) throw new Inapplicable(`there is no field ${JSON.stringify(place.step)}`);
  return value;
}

/** A shallow copy. For a wide object this is quicker than spreading it. */
function copyOf(container: Container): Container {
  if (Array.isArray(container)) return [...container];
  const copy: JsonObject = {};
  for (const key of Object.keys(container)) {
    const value = container[key];
    if (value !== undefined) setField(copy, key, value);
  }
  return copy;
}

function replace({ parent, step }: Place, value: Json): void {
  if (Array.isArray(parent)) parent[indexIn(parent.length, step)] = value;
  else setField(parent, step, value);
}

/** With `own`, the place is to be changed, so each container on the way to it is copied unless it is a copy already. */
function locate(holder: JsonObject, pointer: Json | undefined, own?: Set<Container>): Place {
  if (typeof pointer !== 'string' || !/^(\/|$)/.test(pointer)) throw new Inapplicable("a path must start with '/'");
  let place: Place = { parent: holder, step: 'document' };
  for (const token of pointer.split('/').slice(1)) {
    let parent = read(place);
    if (typeof parent !== 'object' || parent === null) {
      throw new Inapplicable(`${JSON.stringify(place.step)} is not an object or a list`);
    }
    if (own && !own.has(parent)) {
      own.add((parent = copyOf(parent)));
      replace(place, parent);
    }
    place = { parent, step: token.replaceAll('~1', '/').replaceAll('~0', '~') };
  }
  return place;
}

function add({ parent, step }: Place, value: Json): void {
  if (!Array.isArray(parent)) setField(parent, step, value);
  else parent.splice(step === '-' ? parent.length : indexIn(parent.length + 1, step), 0, value);
}

function remove(place: Place): Json {
  const value = read(place);
  if (Array.isArray(place.parent)) place.parent.splice(indexIn(place.parent.length, place.step), 1);
  else removeField(place.parent, place.step);
  return value;
}

function perform(draft: Draft, { op, path, from, value }: JsonObject): void {
  const { holder, own } = draft;
  if (value === undefined && (op === 'add' || op === 'replace')) throw new Inapplicable('it has no value');
  switch (op) {
    case 'add':
      return add(locate(holder, path, own), clone(value ?? null));
    case 'remove':
      return void remove(locate(holder, path, own));
    case 'replace':
      // Kubernetes lets `replace` set a field that is absent, and manifests written for it count on that.
      return replace(locate(holder, path, own), clone(value ?? null));
    case 'move': {
      const moved = remove(locate(holder, from, own));
      return add(locate(holder, path, own), moved);
    }
    case 'copy': {
      const copy = clone(read(locate(holder, from)));
      draft.copied += JSON.stringify(copy).length;
      if (draft.copied > MAX_COPIED_CHARS) throw new Inapplicable('the patch copies more than 3 MiB');
      return add(locate(holder, path, own), copy);
    }
    case 'test':
      if (!jsonEqual(find(locate(holder, path)) ?? null, value ?? null)) throw new Inapplicable('the value differs');
      return;
    default:
      throw new Inapplicable('op must be add, remove, replace, move, copy or test');
  }
}

/**
 * RFC 6902. A malformed patch is a 400, and one that does not fit the document a 422. The result shares what is
 * unchanged with `doc`.
 */
export function jsonPatch(doc: Json, operations: Json): Json {
  if (!Array.isArray(operations) || !operations.every(isJsonObject)) {
    throw badRequest('a JSON patch must be a list of operations');
  }
  if (operations.length > MAX_OPERATIONS) {
    throw new StatusError(413, 'RequestEntityTooLarge', `a JSON patch may have at most ${MAX_OPERATIONS} operations`);
  }
  const draft: Draft = { holder: { document: doc }, own: new Set(), copied: 0 };
  operations.forEach((operation, index) => {
    try {
      perform(draft, operation);
    } catch (error) {
      if (!(error instanceof Inapplicable)) throw error;
      const what = `${JSON.stringify(operation.op)} at ${JSON.stringify(operation.path)}`;
      const message = `JSON patch operation ${index} (${what}) failed: ${error.message}`;
      throw new StatusError(422, 'Invalid', message, {
        causes: [{ reason: 'FieldValueInvalid', field: 'patch', message }],
      });
    }
  });
  const patched = draft.holder.document ?? null;
  checkJson(patched, doc);
  return patched;
}
