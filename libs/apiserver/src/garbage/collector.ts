import { hasCode, jsonEqual } from '@umbra/kube';
import { TimeSlicer, WorkQueue } from '@umbra/runtime';
import { OBJECTS, type CacheChange, type Cached, type ObjectRecord } from '../record.js';
import { Dependents } from './dependents.js';
import { containerKeys, contentsOf, isEmptying, ownerKey, reconcile, type World } from './reconcile.js';

const CONCURRENCY = 64;

type Stored = Cached<ObjectRecord>;
type Options = Omit<World, 'dependents'> & { onError: (error: unknown) => void };

/** The keys that a change to one object may give work to. Most changes give none. */
function affected(world: World, previous: Stored | undefined, current: Stored | undefined): string[] {
  const record = current ?? previous;
  if (!record) return [];
  const { object } = record.value;
  const { uid, deletionTimestamp, ownerReferences } = object.metadata;
  const isDying = (key: string | undefined): key is string =>
    key !== undefined && world.cache.get<ObjectRecord>(key)?.value.object.metadata.deletionTimestamp !== undefined;
  const containers = containerKeys(world, object).filter(isDying);
  const owners = (previous?.value.object.metadata.ownerReferences ?? []).map((owner) => ownerKey(world, object, owner));
  const replaced = previous?.value.object.metadata.uid === uid ? undefined : previous?.value.object.metadata.uid;
  const beganEmptying = current && isEmptying(world, object) && !isEmptying(world, previous?.value.object);
  return [
    ...(deletionTimestamp || !current ? world.dependents.of(uid) : []),
    ...world.dependents.of(replaced),
    ...(beganEmptying ? contentsOf(world, object).map(({ key }) => key) : []),
    ...(deletionTimestamp || ownerReferences || containers.length > 0 ? [record.key] : []),
    ...owners.filter(isDying),
    ...(current ? [] : containers),
  ];
}

/**
 * Carries deletions through: to dependents by owner reference, and to what a Namespace or a definition holds. It runs
 * until `signal` aborts, on one replica at a time.
 */
export function collectGarbage(options: Options, signal: AbortSignal): void {
  const { cache } = options;
  const world: World = { ...options, dependents: new Dependents() };
  const queue = new WorkQueue<string>({
    work: (key) => reconcile(world, key),
    // Another writer came first, which the next try will see.
    onError: (error) => hasCode(error, 404) || hasCode(error, 409) || options.onError(error),
    concurrency: CONCURRENCY,
    signal,
  });
  const enqueue = (previous: Stored | undefined, current: Stored | undefined): void => {
    for (const key of affected(world, previous, current)) queue.add(key);
  };

  const stored = [...cache.collections()]
    .filter((name) => name.startsWith(OBJECTS))
    .flatMap((name) => [...cache.list<ObjectRecord>(name)]);
  for (const record of stored) world.dependents.replace(undefined, record);
  new TimeSlicer()
    .each(stored.splice(0), (record) => signal.aborted || enqueue(undefined, record))
    .catch(options.onError);
  cache.onChange((change) => {
    if (!change.collection.startsWith(OBJECTS)) return;
    const { previous, current } = change as CacheChange<ObjectRecord>;
    // Most writes in a large fleet are of status alone.
    if (jsonEqual(previous?.value.object.metadata, current?.value.object.metadata)) return;
    world.dependents.replace(previous, current);
    enqueue(previous, current);
  }, signal);
}
