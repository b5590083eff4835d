import { setTimeout as sleep } from 'node:timers/promises';
import { ABSENT, listAll, RevisionConflict, StoreUnavailable, type Change, type Entry, type Store } from '@umbra/store';
import fc from 'fast-check';
import { expect } from 'vitest';
import { until } from '../harness/index.js';
import { record } from './rig.js';

export interface ModelOptions {
  seed: number;
  /** For each worker. */
  steps: number;
  /** Breaks things while the workers run. They go on until it ends, and may find the store unavailable. */
  fault?: () => Promise<void>;
}

/** `since` is the latest revision that had been acknowledged to anyone when the call began. */
interface Observations {
  commits: (Change & { expected: number; since: number })[];
  conflicts: { key: string; expected: number; isDelete: boolean; since: number }[];
  lists: { entries: Entry[]; revision: number; since: number }[];
  /** By value: every put that was not refused, with the revision that it expected. */
  attempts: Map<string, number>;
}

const WORKERS = 8;
const STEP = fc.record({
  key: fc.constantFrom('a', 'b', 'c', 'd', 'e'),
  action: fc.constantFrom('put', 'put', 'put', 'delete', 'list'),
  readsFirst: fc.boolean(),
});

/** Runs seeded workers against the replicas at once, then checks that one order of commits explains all they saw. */
export async function checkAgainstModel(
  replicas: Store[],
  { seed, steps, fault }: ModelOptions,
): Promise<{ committed: number; conflicts: number; outages: number }> {
  const start = Math.max(...(await Promise.all(replicas.map((store) => store.revision()))));
  const watches = replicas.map((store) => record(store, start));
  const seen: Observations = { commits: [], conflicts: [], lists: [], attempts: new Map() };
  let acknowledged = start;
  let outages = 0;
  let values = 0;
  let isFaulty = fault !== undefined;

  async function work(store: Store, worker: number): Promise<void> {
    const known = new Map<string, number>();
    for (let round = 0; round === 0 || isFaulty; round++) {
      for (const { key, action, readsFirst } of fc.sample(STEP, {
        seed: seed * 1e6 + round * 100 + worker,
        numRuns: steps,
      })) {
        try {
          const since = acknowledged;
          if (readsFirst) known.set(key, (await store.get(key))?.revision ?? ABSENT);
          if (action === 'list') seen.lists.push({ ...(await listAll(store)), since });
          else
            known.set(
              key,
              await write(store, { key, expected: known.get(key) ?? ABSENT, isDelete: action === 'delete' }),
            );
        } catch (error) {
          if (!fault || !(error instanceof StoreUnavailable)) throw error;
          outages++;
          await sleep(20);
        }
      }
    }
  }

  async function write(store: Store, attempt: { key: string; expected: number; isDelete: boolean }): Promise<number> {
    const { key, expected, isDelete } = attempt;
    const since = acknowledged;
    const label = `value ${++values}`;
    const value = isDelete ? undefined : label;
    seen.attempts.set(label, expected);
    try {
      const revision = await (isDelete ? store.delete(key, expected) : store.put(key, label, expected));
      acknowledged = Math.max(acknowledged, revision);
      seen.commits.push({ key, value, revision, expected, since });
      return isDelete ? ABSENT : revision;
    } catch (error) {
      if (!(error instanceof RevisionConflict)) throw error;
      seen.attempts.delete(label);
      seen.conflicts.push({ ...attempt, since });
      return expected;
    }
  }

  const workers = replicas.flatMap((store, index) =>
    Array.from({ length: WORKERS / replicas.length }, (_, worker) => work(store, index * WORKERS + worker)),
  );
  await Promise.all([...workers, fault?.().finally(() => (isFaulty = false))]);

  // A write of each replica's own shows that it has recovered, and comes after any write that was left in doubt.
  for (const [index, store] of replicas.entries()) {
    const last = async (): Promise<number> =>
      write(store, { key: `end ${index} ${values}`, expected: ABSENT, isDelete: false });
    await until('the store to take a write', last);
  }
  for (const store of replicas) seen.lists.push({ ...(await listAll(store)), since: acknowledged });
  for (const watch of watches) await watch.reaches(acknowledged);
  for (const { changes } of watches) expect(changes).toEqual(watches[0]?.changes);
  verify(watches[0]?.changes ?? [], seen, start);
  if (!fault) expect(watches[0]?.changes).toHaveLength(seen.commits.length);
  return { committed: seen.commits.length, conflicts: seen.conflicts.length, outages };
}

function verify(order: Change[], { commits, conflicts, lists, attempts }: Observations, start: number): void {
  const states = new Map([[start, new Map<string, Entry>()]]);
  const steps = new Map<number, Change & { expected: number }>();
  let latest = start;
  for (const { key, value, revision } of order) {
    expect(revision, 'revisions rise').toBeGreaterThan(latest);
    const state = new Map(states.get(latest));
    const expected = state.get(key)?.revision ?? ABSENT;
    if (value === undefined) {
      expect(state.delete(key), 'only what exists is deleted').toBe(true);
    } else {
      expect(attempts.get(value), `${value} was put over the revision that it expected`).toBe(expected);
      state.set(key, { key, value, revision });
    }
    states.set((latest = revision), state);
    steps.set(revision, { key, value, revision, expected });
  }
  for (const { since, ...commit } of commits) {
    expect(steps.get(commit.revision), 'an acknowledged write is in the order').toEqual(commit);
    expect(commit.revision, 'a write follows those acknowledged before it began').toBeGreaterThan(since);
  }
  for (const { entries, revision, since } of lists) {
    expect(revision, 'a list is not stale').toBeGreaterThanOrEqual(since);
    expect(new Map(entries.map((entry) => [entry.key, entry])), 'a list is one state').toEqual(states.get(revision));
  }
  const history = [...states];
  for (const { key, expected, isDelete, since } of conflicts) {
    const differs = history.some(
      ([revision, state]) => revision >= since && (state.get(key)?.revision ?? ABSENT) !== expected,
    );
    expect(differs || (isDelete && expected === ABSENT), 'a conflict has a cause').toBe(true);
  }
}
