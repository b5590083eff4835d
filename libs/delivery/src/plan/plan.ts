import { digestOf, type ObjectKey, type PlanStatus } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import type { User } from '@umbra/kube';
import { Indexer } from '../index/indexer.js';
import { ledgerChanges } from '../ledger/ledger-changes.js';
import { decide } from '../orders/order.js';
import type { ReadRights } from '../rights.js';
import { entryKey, ledgerKey } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { changeOf } from './change.js';
import { Overlay } from './overlay.js';

export type PlannedWrite = { key: string; record: ObjectRecord };

/** The state after some writes and the leader's answer to them, and the objects whose orders may differ, by cluster UID. */
function project(
  { index, now }: DeliveryState,
  writes: readonly PlannedWrite[],
  readRights: ReadRights,
): { state: DeliveryState; touched: Map<string, Set<ObjectKey>> } {
  const overlay = new Overlay(index.stored);
  const indexer = new Indexer(overlay, index.kinds, readRights, now);
  const touched = new Map<string, Set<ObjectKey>>();
  /** Gives the sources whose ledgers the leader would look at. */
  const write = (records: [key: string, value: unknown][]): Set<string> => {
    const sourceIds = new Set<string>();
    for (const [key, value] of records) indexer.absorb(overlay.write(key, value));
    for (const invalidation of indexer.settle(now)) {
      if (invalidation.type === 'desired') sourceIds.add(invalidation.sourceId);
      if (invalidation.type !== 'orders') continue;
      for (const uid of invalidation.clusterUids)
        touched.set(
          uid,
          invalidation.keys.reduce((keys, key) => keys.add(key), touched.get(uid) ?? new Set<ObjectKey>()),
        );
    }
    return sourceIds;
  };
  for (const id of write(writes.map(({ key, record }) => [key, record]))) {
    const source = indexer.index.source(id);
    if (!source) continue;
    const { entries, placement } = ledgerChanges(indexer.state(now), source);
    // Deleting an entry or a ledger follows a removal that clusters have confirmed, and so shows no change.
    const records = [...entries].map(([key, entry]): [string, unknown] => [entryKey(id, key), entry]);
    records.push([ledgerKey(id), placement?.ledger]);
    write(records.filter(([, value]) => value !== undefined));
  }
  return { state: indexer.state(now), touched };
}

/** What each cluster would see if the writes were made, as far as `user` may know. Alike clusters are grouped. */
export function plan(
  live: DeliveryState,
  writes: readonly PlannedWrite[],
  { user, readRights }: { user: User; readRights: ReadRights },
): PlanStatus {
  const { state, touched } = project(live, writes, readRights);
  const groups = new Map<string, PlanStatus['groups'][number]>();
  for (const [uid, keys] of touched) {
    const [before, after] = [live.index.clusters.get(uid), state.index.clusters.get(uid)];
    if (!before || !after) continue;
    const changes = [...keys].sort().flatMap((key) => {
      const change = changeOf(key, decide(live, key, before).ruling, decide(state, key, after).ruling);
      if (!change || live.rights.mayRead(user, key, before)) return change ?? [];
      return live.rights.mayRead(user, key)
        ? { object: key, action: change.action, note: 'the detail needs a Grant for the cluster' }
        : [];
    });
    const digest = digestOf(JSON.stringify(changes));
    if (changes.length > 0)
      groups.set(digest, { changes, clusters: [...(groups.get(digest)?.clusters ?? []), after.name] });
  }
  const sorted = [...groups.values()].map((group) => ({ ...group, clusters: group.clusters.sort() }));
  return { groups: sorted.sort((a, b) => (String(a.clusters[0]) < String(b.clusters[0]) ? -1 : 1)) };
}
