import type { ObjectKey } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { groupKindOf, jsonEqual, type Json } from '@umbra/kube';
import { Indexer } from '../index/indexer.js';
import { MultiMap } from '../index/multimap.js';
import type { Source } from '../index/source.js';
import { ledgerChanges } from '../ledger/ledger-changes.js';
import { cutRevision } from '../revisions/cut.js';
import { partKey, revisionKey } from '../revisions/parts.js';
import type { ReadRights } from '../rights.js';
import { entryKey, ledgerKey, OVERRIDE_KINDS } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { Overlay } from './overlay.js';

export type PlannedWrite = { key: string; record: ObjectRecord };

/** The state after some writes and the leader's answer to them, and the objects whose orders may differ, by cluster UID. */
export type Projection = { state: DeliveryState; touched: MultiMap<string, ObjectKey> };

/** The leader answers a change by placing it, recording it, and then placing the Revision. */
const STEPS = [placing, recording, placing];

type Records = [key: string, value: unknown][];

function placing(state: DeliveryState, source: Source): Records {
  const { entries, placement } = ledgerChanges(state, source);
  const records: Records = [...entries].map(([key, entry]) => [entryKey(source.id, key), entry]);
  records.push([ledgerKey(source.id), placement?.ledger]);
  // Deleting an entry or a ledger follows a removal that clusters have confirmed, and so shows no change.
  return records.filter(
    ([key, value]) => value !== undefined && !jsonEqual(value as Json, state.index.stored.get<Json>(key)?.value),
  );
}

function recording(state: DeliveryState, source: Source): Records {
  const cut = source.deleting ? undefined : cutRevision(state, source, '');
  if (!cut) return [];
  const parts: Records = [...cut.parts].map(([id, part]) => [partKey(source.id, cut.number, id), part]);
  return [...parts, [revisionKey(source.id, cut.number), cut.header]];
}

const isOverride = ({ record }: PlannedWrite): boolean => OVERRIDE_KINDS.includes(groupKindOf(record.object));

/** Plays some writes, and the leader's part, on a copy of the index. */
export function project(
  { index, now }: DeliveryState,
  writes: readonly PlannedWrite[],
  readRights: ReadRights,
): Projection {
  const overlay = new Overlay(index.stored);
  const indexer = new Indexer(overlay, index.kinds, readRights, now);
  const touched = new MultiMap<string, ObjectKey>();
  const sourceIds = new Set<string>();
  let time = now;
  const write = (records: Records): void => {
    for (const [key, value] of records) indexer.absorb(overlay.write(key, value));
    for (const invalidation of indexer.settle(time)) {
      if (invalidation.type === 'desired') sourceIds.add(invalidation.sourceId);
      if (invalidation.type !== 'orders') continue;
      for (const uid of invalidation.clusterUids) for (const key of invalidation.keys) touched.add(uid, key);
    }
  };
  const lead = (steps: typeof STEPS): void => {
    for (const step of steps)
      for (const source of [...sourceIds].flatMap((id) => indexer.index.source(id) ?? []))
        write(step(indexer.state(time), source));
  };

  // What is first sent after an ApplyLater override was written gets it, so the leader must keep up with the file.
  const lastOverride = writes.findLastIndex(isOverride);
  const early = writes.findLastIndex((planned, at) => at < lastOverride && !isOverride(planned)) + 1;
  for (const batch of [writes.slice(0, early), writes.slice(early)]) {
    const isLast = batch.at(-1) === writes.at(-1);
    time = Math.max(isLast ? now : 0, ...batch.map(({ record }) => record.changedAt));
    write(batch.map(({ key, record }) => [key, record]));
    lead(isLast ? STEPS : [placing]);
  }
  return { state: indexer.state(time), touched };
}
