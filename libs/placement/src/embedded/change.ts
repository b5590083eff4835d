import { isJsonObject, type Json, type JsonObject } from '@umbra/kube';
import { keyOf, valueOf, type ListValue, type MapValue, type Value } from './value.js';

type Place = { parent: MapValue | ListValue; step: string };

function draftOf<T extends Value>(value: T): T {
  if (value.kind === 'scalar' || value.isDraft) return value;
  const members = value.kind === 'map' ? new Map(value.members) : [...value.members];
  return { ...value, members, isDraft: true };
}

/** Makes a value safe to have in two places. */
function share(value: Value): Value {
  if (value.kind === 'scalar' || !value.isDraft) return value;
  value.isDraft = false;
  for (const member of value.members.values()) share(member.value);
  return value;
}

/** RFC 7386. */
export function merged(value: Value | undefined, patch: Json): Value {
  if (!isJsonObject(patch)) return valueOf(patch);
  const map = draftOf<MapValue>(value?.kind === 'map' ? value : { kind: 'map', members: new Map() });
  // A patch that is written in YAML has had its key `on` read as "true", and still means the document's `on`.
  const byReading = new Map([...map.members].map(([name, { key }]) => [String(key.json), name]));
  for (const [given, part] of Object.entries(patch)) {
    const step = map.members.has(given) ? given : (byReading.get(given) ?? given);
    if (part === null) map.members.delete(step);
    else if (part !== undefined) replace({ parent: map, step }, merged(map.members.get(step)?.value, part));
  }
  return map;
}

/** RFC 6902, for operations that `jsonPatch` has found to fit. */
export function operatedOn(root: Value, operations: JsonObject[]): Value {
  const holder: MapValue = { kind: 'map', members: new Map([['', { key: keyOf(''), value: root }]]) };
  const locate = (pointer: Json | undefined, toChange: boolean): Place => {
    let place: Place = { parent: holder, step: '' };
    for (const token of (pointer as string).split('/').slice(1)) {
      if (toChange) replace(place, draftOf(read(place)));
      place = { parent: read(place) as Place['parent'], step: token.replaceAll('~1', '/').replaceAll('~0', '~') };
    }
    return place;
  };
  for (const { op, path, from, value = null } of operations) {
    if (op === 'remove') remove(locate(path, true));
    if (op === 'replace') replace(locate(path, true), valueOf(value));
    if (op === 'add') add(locate(path, true), valueOf(value));
    if (op !== 'move' && op !== 'copy') continue;
    const taken = op === 'move' ? remove(locate(from, true)) : share(read(locate(from, false)));
    add(locate(path, true), taken);
  }
  return holder.members.get('')?.value ?? valueOf(null);
}

const indexIn = (length: number, step: string): number => Number(step) + (step.startsWith('-') ? length : 0);

function read({ parent, step }: Place): Value {
  const member =
    parent.kind === 'map' ? parent.members.get(step) : parent.members[indexIn(parent.members.length, step)];
  return member?.value as Value;
}

function replace({ parent, step }: Place, value: Value): void {
  if (parent.kind === 'map') parent.members.set(step, { key: parent.members.get(step)?.key ?? keyOf(step), value });
  else {
    const index = indexIn(parent.members.length, step);
    parent.members[index] = { slot: parent.members[index]?.slot, value };
  }
}

function add({ parent, step }: Place, value: Value): void {
  if (parent.kind === 'map') return replace({ parent, step }, value);
  const { length } = parent.members;
  parent.members.splice(step === '-' ? length : indexIn(length + 1, step), 0, { value });
}

function remove({ parent, step }: Place): Value {
  const value = read({ parent, step });
  if (parent.kind === 'map') parent.members.delete(step);
  else parent.members.splice(indexIn(parent.members.length, step), 1);
  return value;
}
