import { hasCode } from '@umbra/kube';
import { OBJECTS, type Cached, type ObjectRecord } from '../record.js';
import { Dependents } from './dependents.js';
import { containerKeys, contentsOf, isEmptying, ownerKey, reconcile, type World } from './reconcile.js';

const BATCH = 64;
const RETRY_MS = 2_000;

type Stored = Cached<ObjectRecord>;
type Options = Omit<World, 'dependents'> & { onError(error: unknown): void };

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
export async function collectGarbage(options: Options, signal: AbortSignal): Promise<void> {
  const { cache } = options;
  const world: World = { ...options, dependents: new Dependents() };
  const due = new Set<string>();
  const failed = new Set<string>();
  let wake = (): void => undefined;
  const enqueue = (keys: Iterable<string>): void => {
    for (const key of keys) due.add(key);
    if (due.size > 0) wake();
  };

  const stored = [...cache.collections()]
    .filter((name) => name.startsWith(OBJECTS))
    .flatMap((name) => [...cache.list<ObjectRecord>(name)]);
  for (const record of stored) world.dependents.replace(undefined, record);
  for (const record of stored.splice(0)) enqueue(affected(world, undefined, record));
  const stopListening = cache.onChange(({ collection, previous, current }) => {
    if (!collection.startsWith(OBJECTS)) return;
    world.dependents.replace(previous as Stored | undefined, current as Stored | undefined);
    enqueue(affected(world, previous as Stored | undefined, current as Stored | undefined));
  });
  const retries = setInterval(() => {
    enqueue(failed);
    failed.clear();
  }, RETRY_MS);
  signal.addEventListener('abort', () => wake(), { once: true });

  const attempt = (key: string): Promise<void> =>
    reconcile(world, key).catch((error: unknown) => {
      failed.add(key);
      if (!hasCode(error, 404) && !hasCode(error, 409) && !signal.aborted) options.onError(error);
    });
  while (!signal.aborted) {
    if (due.size === 0) await new Promise<void>((resolve) => (wake = resolve));
    const batch: string[] = [];
    for (const key of due) if (batch.push(key) === BATCH) break;
    for (const key of batch) due.delete(key);
    if (!signal.aborted) await Promise.all(batch.map(attempt));
  }
  stopListening();
  clearInterval(retries);
}
