import type { ObjectKey } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { groupKindOf, jsonEqual, type Json, type Steps } from '@umbra/kube';
import { MultiMap } from '../index/multimap.js';
import type { Source } from '../index/source.js';
import { ledgerChanges } from '../ledger/ledger-changes.js';
import { cutRevision } from '../revisions/cut.js';
import { partKey, revisionKey } from '../revisions/parts.js';
import { entryKey, ledgerKey, OVERRIDE_KINDS } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { Overlay } from './overlay.js';

export type PlannedWrite = { key: string; record: ObjectRecord };

/** The state after some writes and the leader's answer to them, and the objects whose orders may differ, by cluster UID. */
export type Projection = { state: DeliveryState; touched: MultiMap<string, ObjectKey> };

/** The leader answers a change by placing it, recording it, and then placing the Revision. */
const STAGES = [placing, recording, placing];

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

/** Plays some writes, and the leader's part, on a fork of the index. */
export function* project({ index, now }: DeliveryState, writes: readonly PlannedWrite[]): Steps<Projection> {
  const overlay = new Overlay(index.stored);
  const indexer = index.fork(overlay, now);
  const touched = new MultiMap<string, ObjectKey>();
  const sourceIds = new Set<string>();
  let time = now;
  function* write(records: Records): Steps<void> {
    for (const [key, value] of records) {
      yield;
      indexer.absorb(overlay.write(key, value));
    }
    for (const invalidation of yield* indexer.settleInSteps(time)) {
      if (invalidation.type === 'desired') sourceIds.add(invalidation.sourceId);
      if (invalidation.type !== 'orders') continue;
      for (const uid of invalidation.clusterUids) {
        for (const key of invalidation.keys) touched.add(uid, key);
        yield;
      }
    }
  }
  function* lead(stages: typeof STAGES): Steps<void> {
    for (const stage of stages) {
      for (const id of [...sourceIds]) {
        yield;
        const source = indexer.index.source(id);
        if (source) yield* write(stage(indexer.state(time), source));
      }
    }
  }

  // What is first sent after an ApplyLater override was written gets it, so the leader must keep up with the file.
  const lastOverride = writes.findLastIndex(isOverride);
  const early = writes.findLastIndex((planned, at) => at < lastOverride && !isOverride(planned)) + 1;
  for (const batch of [writes.slice(0, early), writes.slice(early)]) {
    const isLast = batch.at(-1) === writes.at(-1);
    time = Math.max(isLast ? now : 0, ...batch.map(({ record }) => record.changedAt));
    yield* write(batch.map(({ key, record }) => [key, record]));
    yield* lead(isLast ? STAGES : [placing]);
  }
  return { state: indexer.state(time), touched };
}
