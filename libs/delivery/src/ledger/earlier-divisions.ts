import type { ObjectKey } from '@umbra/api';
import type { KubeObject } from '@umbra/kube';
import { isDividing, schedule } from '@umbra/placement';
import type { Source } from '../index/source.js';
import type { Shares } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { workloadOf, type Placement } from './place.js';

/** An object that is held may be at one of these last totals, whatever Revision its cluster is at. */
const RECENT_TOTALS = 2;

/** A step's view of where a source goes, and of the Revisions that its clusters are pinned to. */
export type Placed = Placement & { pins: number[] };

/** Divides the replicas that a workload had in earlier Revisions, for the clusters that still run those. */
export function earlierDivisions(
  state: DeliveryState,
  source: Source,
  { key, division }: { key: ObjectKey; division: Shares | undefined },
  { chosen, pins }: Placed,
): Shares[] | undefined {
  const { index } = state;
  const { spec } = source.subscription;
  if (!isDividing(spec)) return undefined;
  const history = index.histories.of(source.id);
  const byTotal = (revisions: readonly number[]): [number, KubeObject][] =>
    revisions.flatMap((revision): [number, KubeObject][] => {
      const object = history.templateAt(key, revision)?.object;
      const total = object && index.interpreters.replicas(object);
      return object && total !== undefined && total !== division?.total ? [[total, object]] : [];
    });
  const recent = [...new Map(byTotal(history.numbers))].slice(0, RECENT_TOTALS);
  const entry = index.ledgers.entries(source.id).get(key);
  const known = [entry?.division, ...(entry?.earlierDivisions ?? [])];
  const uids = chosen.map(({ uid }) => uid);

  const divisions = [...new Map([...recent, ...byTotal(pins)])].flatMap(([total, object]) => {
    const workload = workloadOf(state, source, {
      key,
      object,
      division: known.find((found) => found?.total === total),
    });
    const divided = workload && schedule(spec, chosen, [workload], new Set(uids)).divisions.get(key);
    if (!divided) return [];
    const shares = Object.fromEntries(uids.map((uid) => [uid, divided.shares.get(uid) ?? 0]));
    return { total, shares, unplaced: divided.unplaced };
  });
  return divisions.length > 0 ? divisions : undefined;
}
