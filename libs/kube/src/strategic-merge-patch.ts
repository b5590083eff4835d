import { arrayOrEmpty, canonicalJson, objectOrEmpty, ownField, withEdits, type Edits } from './json.js';
import type { Kind } from './kind.js';
import { isJsonObject, type Json, type JsonObject } from './object.js';
import { fieldSchema, type Schema } from './schema.js';
import { badRequest } from './status.js';

const ORDER = '$setElementOrder/';
const DELETE_FROM = '$deleteFromPrimitiveList/';

type Identify = (item: Json) => string;

function identifier(schema: Schema | undefined, field: string): Identify {
  const mergeKey = schema?.patchMergeKey;
  if (mergeKey === undefined) return canonicalJson;
  return (item) => {
    const key = ownField(objectOrEmpty(item), mergeKey);
    if (key === undefined) throw badRequest(`an item of ${field} in the patch has no ${mergeKey}, by which it merges`);
    return canonicalJson(key);
  };
}

/** As `identifier`, for stored items, which need not have the key. */
function storedIdentifier(schema: Schema | undefined): Identify {
  const mergeKey = schema?.patchMergeKey;
  return (item) => canonicalJson(mergeKey === undefined ? item : ownField(objectOrEmpty(item), mergeKey));
}

function ranks(ids: string[]): Map<string, number> {
  return new Map(ids.map((id, index): [string, number] => [id, index]).reverse());
}

/** The named items go in the order given. Each other item goes ahead of the first of them that it used to precede. */
function arrange(items: Json[], named: string[], original: Json[], identify: Identify): Json[] {
  const wanted = ranks(named);
  const before = ranks(original.map(identify));
  const tagged = items.map((item) => ({ item, id: identify(item) }));
  const rest = tagged.filter(({ id }) => !wanted.has(id));
  const ordered = tagged
    .filter(({ id }) => wanted.has(id))
    .sort((a, b) => (wanted.get(a.id) ?? 0) - (wanted.get(b.id) ?? 0));
  const arranged: Json[] = [];
  let at = 0;
  for (const { item, id } of ordered) {
    for (let next = rest[at]; next && (before.get(next.id) ?? Infinity) < (before.get(id) ?? -1); next = rest[++at]) {
      arranged.push(next.item);
    }
    arranged.push(item);
  }
  return arranged.concat(rest.slice(at).map(({ item }) => item));
}

function directiveOf(item: Json): Json | undefined {
  return ownField(objectOrEmpty(item), '$patch');
}

function mergeList(original: Json[], patch: Json[], schema: Schema | undefined, field: string): Json[] {
  const plain = patch.filter((item) => directiveOf(item) === undefined);
  if (!schema?.patchStrategy?.includes('merge') || patch.some((item) => directiveOf(item) === 'replace')) {
    return plain.map((item) => mergeValue(undefined, item, schema?.items, field) ?? null);
  }
  const identify = identifier(schema, field);
  const identifyStored = storedIdentifier(schema);
  const deleted = new Set<string>();
  for (const item of patch) {
    const directive = directiveOf(item);
    if (directive === 'delete') deleted.add(identify(item));
    else if (directive !== undefined)
      throw badRequest(`${field}: unknown $patch directive ${JSON.stringify(directive)}`);
  }
  const kept = original.filter((item) => !deleted.has(identifyStored(item)));
  const merged = [...kept];
  const positions = ranks(merged.map(identifyStored));
  for (const item of plain) {
    const at = positions.get(identify(item)) ?? merged.length;
    positions.set(identify(item), at);
    merged[at] = mergeValue(merged[at], item, schema.items, field) ?? null;
  }
  return arrange(merged, plain.map(identify), kept, identifyStored);
}

function listAt(patch: JsonObject, key: string): Json[] {
  const list = patch[key];
  if (!Array.isArray(list)) throw badRequest(`${key} in the patch must be a list`);
  return list;
}

/** Leaves only the fields that the patch's `$retainKeys` lists. */
function retainKeys(original: JsonObject, patch: JsonObject): JsonObject {
  const retained = new Set(listAt(patch, '$retainKeys'));
  const stray = Object.keys(patch).find((key) => !key.startsWith('$') && patch[key] !== null && !retained.has(key));
  if (stray !== undefined) throw badRequest(`the patch sets ${stray}, which its $retainKeys does not list`);
  const dropped = Object.keys(original).filter((key) => !retained.has(key));
  return withEdits(original, new Map(dropped.map((key) => [key, undefined])));
}

function mergeObject(original: JsonObject, patch: JsonObject, schema: Schema | undefined, path: string): JsonObject {
  const { $patch: directive } = patch;
  if (directive === 'delete') return {};
  if (directive === 'replace') {
    const { $patch, $retainKeys, ...members } = patch;
    return mergeObject({}, members, schema, path);
  }
  if (directive !== undefined) throw badRequest(`${path}: unknown $patch directive ${JSON.stringify(directive)}`);

  const kept = patch.$retainKeys === undefined ? original : retainKeys(original, patch);
  const edits: Edits = new Map();
  const listDirectives: string[] = [];
  for (const key of Object.keys(patch)) {
    if (key.startsWith(ORDER) || key.startsWith(DELETE_FROM)) listDirectives.push(key);
    else if (key !== '$retainKeys') {
      const before = ownField(kept, key);
      const after = mergeValue(before, patch[key], fieldSchema(schema, key), path ? `${path}.${key}` : key);
      if (after !== before) edits.set(key, after);
    }
  }
  for (const prefix of [DELETE_FROM, ORDER]) {
    for (const directiveKey of listDirectives.filter((key) => key.startsWith(prefix))) {
      const key = directiveKey.slice(prefix.length);
      const field = fieldSchema(schema, key);
      const named = listAt(patch, directiveKey).map(identifier(field, directiveKey));
      const list = edits.has(key) ? edits.get(key) : ownField(kept, key);
      if (!Array.isArray(list)) continue;
      const [identify, unwanted] = [storedIdentifier(field), new Set(named)];
      const changed =
        prefix === ORDER
          ? arrange(list, named, arrayOrEmpty(ownField(original, key)), identify)
          : list.filter((item) => !unwanted.has(identify(item)));
      edits.set(key, changed);
    }
  }
  return withEdits(kept, edits);
}

function mergeValue(
  original: Json | undefined,
  patch: Json | undefined,
  schema: Schema | undefined,
  path: string,
): Json | undefined {
  if (patch === undefined) return original;
  if (Array.isArray(patch)) return mergeList(arrayOrEmpty(original), patch, schema, path);
  if (!isJsonObject(patch)) return patch ?? undefined;
  if (original === undefined && patch.$patch === 'delete') return undefined;
  return mergeObject(schema?.patchStrategy === 'replace' ? {} : objectOrEmpty(original), patch, schema, path);
}

/** Kubernetes' merge patch, in which the kind says which lists merge and by what key. It shares what is unchanged. */
export function strategicMergePatch(doc: Json, patch: Json, kind: Pick<Kind, 'schema'>): JsonObject {
  if (!isJsonObject(patch)) throw badRequest('a strategic merge patch must be an object');
  return mergeObject(objectOrEmpty(doc), patch, kind.schema, '');
}
