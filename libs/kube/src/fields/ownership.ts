import { MAX_CAUSES } from '../conform.js';
import { canonicalJson, objectOrEmpty, parseJson } from '../json.js';
import { jsonEqual, timestamp, valueAt, withValueAt } from '../object.js';
import type { JsonObject, KubeObject, ManagedFieldsEntry } from '../object.js';
import type { Schema } from '../schema.js';
import { badRequest, hasCode, StatusError } from '../status.js';
import type { Steps } from '../steps.js';
import { compare, fieldsOf, type Changes } from './compare.js';
import {
  countPaths,
  difference,
  formatPaths,
  intersection,
  isFieldTree,
  union,
  type FieldSet,
  type FieldTree,
} from './field-set.js';
import { mergeApplied, prune } from './merge.js';

const MAX_UPDATERS = 10;
const MAX_ADDED_ENTRIES = 100;
const MANAGED_FIELDS = ['metadata', 'managedFields'];
const LAST_APPLIED = ['metadata', 'annotations', 'kubectl.kubernetes.io/last-applied-configuration'];
const SERVER_METADATA = [
  'name',
  'namespace',
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'selfLink',
  'managedFields',
];

export type FieldWriter = { manager: string; schema: Schema; subresource?: string; ownsStatus?: boolean };

type Entry = ManagedFieldsEntry;

const setOf = (entry: Entry | undefined): FieldSet =>
  entry?.fieldsV1 && Object.keys(entry.fieldsV1).length > 0 ? (entry.fieldsV1 as FieldTree) : undefined;

/** The part of an object that can be owned. */
function ownable(object: KubeObject | undefined, ownsStatus = false): JsonObject {
  const { apiVersion, kind, status, metadata = {}, ...content } = object ?? ({} as Partial<KubeObject>);
  const owned = Object.entries(metadata as JsonObject).filter(([key]) => !SERVER_METADATA.includes(key));
  return { metadata: Object.fromEntries(owned), ...content, ...(ownsStatus && status !== undefined && { status }) };
}

function claimedBy(config: KubeObject, schema: Schema, ownsStatus = false): FieldSet {
  return difference(fieldsOf(ownable(config, ownsStatus), schema), { 'f:metadata': {} });
}

function entryOf(
  { manager, subresource }: FieldWriter,
  operation: string,
  apiVersion: string,
  fieldsV1: FieldSet,
): Entry {
  return { manager, operation, apiVersion, time: timestamp(), fieldsType: 'FieldsV1', fieldsV1, subresource };
}

function isSameOwner(a: Entry, b: Entry): boolean {
  const sameVersion = a.operation === 'Apply' || a.apiVersion === b.apiVersion;
  return (
    a.manager === b.manager &&
    a.operation === b.operation &&
    (a.subresource ?? '') === (b.subresource ?? '') &&
    sameVersion
  );
}

function* without(entries: Entry[], { changed, removed }: Changes): Steps<Entry[]> {
  const fields = union(changed, removed);
  if (!fields) return entries;
  const left: Entry[] = [];
  for (const entry of entries) {
    yield;
    left.push({ ...entry, fieldsV1: difference(setOf(entry), fields) });
  }
  return left;
}

/** Sorts as Kubernetes does, and folds the oldest updaters into one so that the list stays bounded. */
function withEntries(object: KubeObject, entries: Entry[]): KubeObject {
  const rank = (entry: Entry): string =>
    [entry.operation, entry.time, entry.manager, entry.apiVersion, entry.subresource].join('\0');
  let sorted = entries.filter(setOf).sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
  const updaters = sorted.filter(({ operation }) => operation === 'Update');
  if (updaters.length > MAX_UPDATERS) {
    const oldest = new Set(updaters.slice(0, 1 - MAX_UPDATERS));
    const fieldsV1 = [...oldest].map(setOf).reduce(union);
    const folded = { ...[...oldest].at(-1), manager: 'ancient-changes', subresource: undefined, fieldsV1 };
    sorted = [...sorted.filter(({ operation }) => operation !== 'Update'), folded, ...updaters.slice(1 - MAX_UPDATERS)];
  }
  return withValueAt(object, MANAGED_FIELDS, sorted.length > 0 ? sorted : undefined);
}

/** A caller may rewrite the entries, or clear them with `[]` or `[{}]`. Malformed ones are ignored. */
function startingEntries(previous: KubeObject | undefined, next: KubeObject): Entry[] {
  const [stored, given] = [previous?.metadata.managedFields, next.metadata.managedFields];
  if (given === undefined || given === stored) return stored ?? [];
  if (given.length === 0 || jsonEqual(given, [{}])) return [];
  const wellFormed = given.every(
    ({ operation, apiVersion, fieldsType, fieldsV1 = {} }) =>
      (operation === 'Apply' || operation === 'Update') &&
      apiVersion &&
      fieldsType === 'FieldsV1' &&
      isFieldTree(fieldsV1),
  );
  return wellFormed && given.length <= (stored?.length ?? 0) + MAX_ADDED_ENTRIES ? given : (stored ?? []);
}

/** Gives the writer of a create, update or patch each field that it changed. */
export function* trackUpdate(
  previous: KubeObject | undefined,
  next: KubeObject,
  writer: FieldWriter,
): Steps<KubeObject> {
  const { schema, ownsStatus } = writer;
  const entries = startingEntries(previous, next);
  // An object whose entries were cleared stays untracked until it is next applied.
  if (previous && entries.length === 0) return withEntries(next, []);
  yield;
  const { changed, removed } = compare(ownable(previous, ownsStatus), ownable(next, ownsStatus), schema);
  const left = yield* without(entries, { changed, removed });
  if (!changed) return withEntries(next, left);
  const own = entryOf(writer, 'Update', next.apiVersion, changed);
  yield;
  own.fieldsV1 = union(setOf(left.find((entry) => isSameOwner(entry, own))), changed);
  return withEntries(next, [...left.filter((entry) => !isSameOwner(entry, own)), own]);
}

function describeOwner({ manager = '', operation, apiVersion, subresource }: Entry): string {
  const through = subresource ? ` with subresource ${JSON.stringify(subresource)}` : '';
  return `${JSON.stringify(manager)}${through}${operation === 'Update' ? ` using ${apiVersion}` : ''}`;
}

/** As many as a refusal shows. */
function firstPaths(set: FieldSet): string[] {
  const paths: string[] = [];
  for (const path of formatPaths(set)) if (paths.push(path) === MAX_CAUSES) break;
  return paths;
}

function* refuseConflicts(others: Entry[], contested: FieldSet): Steps<void> {
  const conflicts: { owner: string; paths: string[] }[] = [];
  let count = 0;
  for (const entry of others) {
    const fields = intersection(setOf(entry), contested);
    yield;
    if (fields) conflicts.push({ owner: describeOwner(entry), paths: firstPaths(fields) });
    count += countPaths(fields);
  }
  conflicts.sort((a, b) => (a.owner < b.owner ? -1 : 1));
  const causes = conflicts.flatMap(({ owner, paths }) =>
    paths.map((field) => ({ reason: 'FieldManagerConflict', message: `conflict with ${owner}`, field })),
  );
  const [first] = causes;
  if (!first) return;
  const lines = conflicts.map(({ owner, paths }) => `conflicts with ${owner}:\n- ${paths.join('\n- ')}`);
  const detail =
    count === 1 ? `1 conflict: ${first.message}: ${first.field}` : `${count} conflicts: ${lines.join('\n')}`;
  throw new StatusError(409, 'Conflict', `Apply failed with ${detail}`, { causes: causes.slice(0, MAX_CAUSES) });
}

/** What a client-side `kubectl apply` set and nobody has changed since, which kubectl may take over unforced. */
function leftByClientSideApply(live: KubeObject, schema: Schema): FieldSet {
  const text = valueAt(live, LAST_APPLIED);
  if (typeof text !== 'string') return undefined;
  try {
    const last = { metadata: {}, ...objectOrEmpty(parseJson(text)) } as KubeObject;
    if (last.metadata === null) return undefined;
    const { changed, removed } = compare(ownable(last), ownable(live), schema);
    return difference(claimedBy(last, schema), union(changed, removed));
  } catch (error) {
    if (hasCode(error, 400)) return undefined;
    throw error;
  }
}

/** Server-side apply. Throws a 409 if it would change a field that another writer owns, unless forced. */
export function* applyFields(
  live: KubeObject | undefined,
  config: KubeObject,
  writer: FieldWriter,
  force: boolean,
): Steps<KubeObject> {
  if (config.metadata.managedFields) throw badRequest('metadata.managedFields must be nil');
  const { schema, ownsStatus } = writer;
  const untracked = live && !live.metadata.managedFields;
  const tracked = untracked
    ? yield* trackUpdate(undefined, live, { manager: 'before-first-apply', schema, ownsStatus })
    : live;
  const entries = tracked?.metadata.managedFields ?? [];
  yield;
  const own = entryOf(writer, 'Apply', config.apiVersion, claimedBy(config, schema, ownsStatus));
  const last = entries.find((entry) => isSameOwner(entry, own));
  const others = entries.filter((entry) => entry !== last);

  yield;
  let next = mergeApplied(live ?? {}, config, schema) as KubeObject;
  if (last) {
    let held: FieldSet = { 'f:metadata': {} };
    for (const entry of [own, ...others]) {
      yield;
      held = union(held, setOf(entry));
    }
    yield;
    next = prune(next, setOf(last), held, schema) as KubeObject;
  }
  yield;
  const { changed, removed } = compare(ownable(live, ownsStatus), ownable(next, ownsStatus), schema);
  yield;
  const byKubectl = live !== undefined && writer.manager === 'kubectl';
  if (!force)
    yield* refuseConflicts(others, byKubectl ? difference(changed, leftByClientSideApply(live, schema)) : changed);

  if (byKubectl && valueAt(next, LAST_APPLIED)) {
    // Kept current, so that a later client-side apply still prunes the right fields.
    next = withValueAt(next, LAST_APPLIED, `${canonicalJson(withValueAt(config, LAST_APPLIED, undefined))}\n`);
  }
  if (last && !changed && !removed) own.time = last.time;
  return withEntries(next, [...(yield* without(others, { changed, removed })), own]);
}
