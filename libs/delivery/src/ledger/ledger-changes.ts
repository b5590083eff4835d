import type { ObjectKey } from '@umbra/api';
import { jsonEqual } from '@umbra/kube';
import { isDividing } from '@umbra/placement';
import type { Source } from '../index/source.js';
import { parsePartId } from '../revisions/parts.js';
import type { Ledger, LedgerEntry } from '../schema.js';
import { stateFor, type DeliveryState } from '../state.js';
import type { Placed } from './earlier-divisions.js';
import { isConfirmed, nextEntry } from './next-entry.js';
import { nextLedger } from './next-ledger.js';
import type { Outlook } from './next-pins.js';
import { place } from './place.js';

/** The next step of one source's ledger. */
export type LedgerChanges = {
  /** The entries that differ from the stored ones. One with no value is to be deleted. */
  entries: Map<ObjectKey, LedgerEntry | undefined>;
  /** Absent when only some entries were looked at. */
  placement?: {
    /** Absent once a source that is being deleted has left every cluster. */
    ledger: Ledger | undefined;
    /** When time alone will call for another step, in epoch milliseconds. */
    nextAt: number | undefined;
    /** Whether the next step depends on what clusters report. */
    awaitsReports: boolean;
  };
};

function changedEntries(
  state: DeliveryState,
  source: Source,
  keys: Iterable<ObjectKey>,
  placed?: Placed,
): LedgerChanges['entries'] {
  const stored = state.index.ledgers.entries(source.id);
  const changed: LedgerChanges['entries'] = new Map();
  for (const key of keys) {
    const entry = nextEntry(state, source, key, placed);
    if (entry !== stored.get(key)) changed.set(key, entry);
  }
  return changed;
}

/** The entries of the runs of checks: those that are wanted now, and the others, until their clusters have removed them. */
function changedRuns(
  state: DeliveryState,
  source: Source,
  runs: Outlook['runs'] = new Map(),
): LedgerChanges['entries'] {
  const { index, now } = state;
  const stored = index.ledgers.entries(source.id);
  const next: LedgerChanges['entries'] = new Map();
  for (const [key, { run, ...entry }] of stored) {
    if (!run || runs.has(key)) continue;
    const isGone = run.leavingAt !== undefined && isConfirmed(state, source, key);
    next.set(key, isGone ? undefined : { ...entry, run: { ...run, leavingAt: run.leavingAt ?? now } });
  }
  for (const [key, run] of runs) next.set(key, { apiVersion: 'batch/v1', since: stored.get(key)?.since ?? now, run });
  return new Map([...next].filter(([key, entry]) => !jsonEqual(entry, stored.get(key))));
}

/**
 * What should change in a source's ledger now. `only` says that nothing but these objects has changed, which spares
 * placing the source again, unless its replicas are divided or its clusters pinned: there one object affects the whole.
 */
export function ledgerChanges(whole: DeliveryState, source: Source, only?: Iterable<ObjectKey>): LedgerChanges {
  const state = stateFor(whole, source);
  const { spec } = source.subscription;
  const { ledgers, selections, histories } = state.index;
  const isPinned = spec.rollout !== undefined || ledgers.get(source.id)?.rolledBackTo !== undefined;
  if (only && !isDividing(spec) && !isPinned) return { entries: changedEntries(state, source, only) };

  const placement = place(state, source);
  const { ledger, runs, ...outlook } = nextLedger(state, source, placement);
  const history = histories.of(source.id);
  const pins = [...new Set(Object.values(ledger.seats).flatMap(({ revision }) => revision || []))].sort(
    (a, b) => b - a,
  );
  const changedSince = history.changedBetween(pins.at(-1) ?? history.latest, history.latest);
  const keys = new Set([
    ...[...ledgers.entries(source.id).keys()].flatMap((key) => [key, ...state.index.releases.keysOf(key).keys()]),
    ...(selections.get(source.id)?.wanted.keys() ?? []),
    ...Array.from(changedSince, (id) => parsePartId(id).key),
    ...(pins.length > 0 ? state.index.unrecorded(source) : []),
  ]);
  const bindings = Object.values(ledger.seats);
  const nextAt = Math.min(outlook.nextAt ?? Infinity, placement.nextAt ?? Infinity);
  return {
    entries: new Map([
      ...changedEntries(state, source, keys, { ...placement, pins }),
      ...changedRuns(state, source, runs),
    ]),
    placement: {
      ledger: source.deleting && bindings.length === 0 ? undefined : ledger,
      nextAt: nextAt === Infinity ? undefined : nextAt,
      awaitsReports:
        bindings.some((binding) => binding.state === 'leaving' || binding.state === 'retiring') ||
        outlook.awaitsReports === true ||
        [...ledgers.entries(source.id)].some(([key, { run }]) => run && !runs?.has(key)) ||
        ledger.shortfall?.reason === 'InsufficientCapacity',
    },
  };
}
