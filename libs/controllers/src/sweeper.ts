import { HUB_USER } from '@umbra/access';
import type { TokenStatus } from '@umbra/api';
import { collectionOf, type Cached, type ObjectRecord, type Objects, type WatchCache } from '@umbra/apiserver';
import {
  BOUND,
  CAPACITY,
  DIFFERENCES,
  KEPT,
  KIND,
  parseReportKey,
  REPORTS,
  SHAPE_AGE_MS,
  shapeKey,
  SHAPES,
  SharedText,
  TOMBSTONES,
  type StoredReport,
  type StoredShape,
  type DeliveryIndex,
  type StoredBound,
  type Tombstone,
} from '@umbra/delivery';
import { hasCode } from '@umbra/kube';
import { eachAtOnce, type RateLimiter, type TimeSlicer } from '@umbra/runtime';

const HOUR_MS = 3_600_000;

export type SweepOptions = {
  cache: WatchCache;
  objects: Objects;
  index: DeliveryIndex;
  slicer: TimeSlicer;
  reportWrites: RateLimiter;
};

async function deleteLeftOvers(
  { cache, slicer, reportWrites }: SweepOptions,
  records: Cached[],
  isLeftOver: (record: Cached) => boolean,
): Promise<void> {
  const leftOver: Cached[] = [];
  await slicer.each(records, (record) => isLeftOver(record) && leftOver.push(record));
  await eachAtOnce(leftOver, 32, async ({ key }) => {
    await reportWrites.take();
    await cache.update(key, (current) => (current && isLeftOver(current) ? null : undefined));
  });
}

/** Deletes what clusters reported about objects that no ledger places in them any more. Nothing here reaches a cluster. */
export async function sweepReports(options: SweepOptions): Promise<void> {
  const { cache, index } = options;
  const isPlaced = (key: string, clusterUid: string): boolean => index.ledgers.covering(key, clusterUid).length > 0;
  for (const collection of [...cache.collections()]) {
    const sweep = (isLeftOver: (record: Cached) => boolean): Promise<void> =>
      deleteLeftOvers(options, [...cache.list(collection)], isLeftOver);
    if (collection.startsWith(REPORTS)) {
      await sweep((record) => {
        const { key, clusterUid } = parseReportKey(record.key);
        return !isPlaced(key, clusterUid);
      });
    } else if (collection.startsWith(BOUND)) {
      await sweep(
        ({ key, value }) =>
          !(value as StoredBound).bindings.some(({ root }) => isPlaced(root, parseReportKey(key).clusterUid)),
      );
    } else if (collection.startsWith(KEPT)) {
      if (!index.clusters.get(collection.slice(KEPT.length))) await sweep(() => true);
    } else if (collection === CAPACITY || collection === DIFFERENCES) {
      await sweep(({ key }) => !index.clusters.get(key.slice(collection.length + 1)));
    }
  }
}

/** When each short-lived kind may go. A token that has expired stays a day, so that its holder is told so. */
const EXPIRY: Record<string, (record: ObjectRecord) => number> = {
  [KIND.event]: ({ changedAt }) => changedAt + HOUR_MS,
  [KIND.signingRequest]: ({ changedAt, observed }) => changedAt + (observed?.status?.certificate ? 1 : 24) * HOUR_MS,
  [KIND.token]: ({ observed }) =>
    Date.parse((observed?.status as TokenStatus | undefined)?.expiresAt ?? '') + 24 * HOUR_MS,
};

/** A tombstone outlasts its delete long enough for that to be recorded, and for what the object owned to be collected. */
const TOMBSTONE_MS = 600_000;

function sweepTombstones(options: SweepOptions): Promise<void> {
  const { cache, index } = options;
  return deleteLeftOvers(options, [...cache.list(TOMBSTONES)], (record) => {
    const key = record.key.slice(TOMBSTONES.length + 1);
    const isNeeded = index.ledgers.holding(key).size > 0 || index.templates.get(key)?.object.metadata.deletionTimestamp;
    return !isNeeded && (record.value as Tombstone).at + TOMBSTONE_MS < Date.now();
  });
}

async function sweepShapes(options: SweepOptions): Promise<void> {
  const { cache, slicer } = options;
  const before = Date.now() - SHAPE_AGE_MS.deletable;
  const isOld = ({ value }: Cached): boolean => (value as StoredShape).writtenAt < before;
  const old = [...cache.list(SHAPES)].filter(isOld);
  if (old.length === 0) return;
  const used = new Set<string>();
  for (const collection of [...cache.collections()].filter((name) => name.startsWith(REPORTS))) {
    await slicer.each(
      [...cache.list<StoredReport>(collection)],
      ({ value: { object } }) => object instanceof SharedText && used.add(shapeKey(object.shapeId)),
    );
  }
  await deleteLeftOvers(options, old, (record) => isOld(record) && !used.has(record.key));
}

export async function sweepExpired(options: SweepOptions): Promise<void> {
  const { cache, objects } = options;
  await sweepTombstones(options);
  await sweepShapes(options);
  for (const [groupKind, expiry] of Object.entries(EXPIRY)) {
    const expired = [...cache.list<ObjectRecord>(collectionOf(groupKind))].filter(
      ({ value }) => expiry(value) < Date.now(),
    );
    await eachAtOnce(expired, 8, ({ key }) =>
      objects.delete(key, HUB_USER).catch((error: unknown) => {
        if (!hasCode(error, 404)) throw error;
      }),
    );
  }
}
