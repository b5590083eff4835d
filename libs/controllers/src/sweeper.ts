import { HUB_USER } from '@umbra/access';
import type { TokenStatus } from '@umbra/api';
import { collectionOf, type Cached, type ObjectRecord } from '@umbra/apiserver';
import { hasCode } from '@umbra/kube';
import type { Fleet } from '../../fleet/src/context.js';
import {
  BOUND,
  CAPACITY,
  DIFFERENCES,
  KIND,
  parseReportKey,
  REPORTS,
  type StoredBound,
} from '../../delivery/src/schema.js';
import { eachAtOnce } from '../../runtime/src/work-queue.js';

const HOUR_MS = 3_600_000;
const RECORDS_PER_TURN = 1000;

async function deleteUnchanged(
  fleet: Fleet,
  records: Cached[],
  isLeftOver: (record: Cached) => boolean,
): Promise<void> {
  const leftOver: Cached[] = [];
  while (records.length > 0)
    leftOver.push(...(await fleet.turns.status.take(() => records.splice(-RECORDS_PER_TURN).filter(isLeftOver))));
  await eachAtOnce(leftOver, 32, async ({ key }) => {
    await fleet.pacer.turn();
    await fleet.cache.update(key, (current) => (current && isLeftOver(current) ? null : undefined));
  });
}

/** Deletes what clusters reported about objects that no ledger places in them any more. Nothing here reaches a cluster. */
export async function sweepReports(fleet: Fleet): Promise<void> {
  const { cache, index } = fleet;
  const isPlaced = (key: string, clusterUid: string): boolean => index.ledgers.covering(key, clusterUid).length > 0;
  for (const collection of [...cache.collections()]) {
    const sweep = (isLeftOver: (record: Cached) => boolean): Promise<void> =>
      deleteUnchanged(fleet, [...cache.list(collection)], isLeftOver);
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

export async function sweepExpired({ cache, objects }: Fleet): Promise<void> {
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
