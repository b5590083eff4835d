import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { CacheChange, Cached } from '../record.js';
import type { Named, SharedNames } from '../strategy.js';
import { handoversIn, namingBefore, withRenames } from './shared-names.js';

/** A key is `<collection>/<name>/<cluster>`. A record is hidden from the caller while its value is `hidden`. */
const KEYS = ['a', 'b'].flatMap((name) => [
  `stored/${name}/`,
  ...['c1', 'c2', 'c3'].map((at) => `bound/${name}/${at}`),
]);
const nameOf = (key: string) => key.split('/')[1];
const isStored = (record: Cached) => record.key.startsWith('stored/');
const isVisible = (record: Cached) => isStored(record) || record.value !== 'hidden';
const qualified = (record: Cached) => record.key.replace('bound/', '').replace('/', '~');
const shownName = (record: Named) => (isStored(record) || record.hasName ? nameOf(record.key) : qualified(record));

type State = Map<string, Cached>;

/** What a list must give, worked out from one state alone. */
function listed(state: State) {
  const visible = [...state.values()].filter(isVisible);
  const isAlone = (record: Cached) => visible.filter(({ key }) => nameOf(key) === nameOf(record.key)).length === 1;
  return new Map(
    visible.map((record) => [shownName({ ...record, hasName: isAlone(record) }), [record.key, record.value]]),
  );
}

/** The states after each revision, from 0, and the changes between them. */
function play(writes: [string, string | undefined][]) {
  const states: State[] = [new Map()];
  const changes: CacheChange[] = [];
  for (const [key, value] of writes) {
    const state = new Map(states.at(-1));
    const [revision, previous] = [states.length, state.get(key)];
    const current = value === undefined ? undefined : { key, value, revision };
    if (!previous && !current) continue;
    if (current) state.set(key, current);
    else state.delete(key);
    states.push(state);
    changes.push({ key, collection: key.split('/')[0], revision, previous, current });
  }
  const names: SharedNames = {
    stored: 'stored',
    nameOf,
    isVisible,
    claimants: (name) => [...states.at(-1).values()].filter(({ key }) => nameOf(key) === name),
  };
  const eventsAfter = (revision: number) => {
    const missed = changes.slice(revision);
    const handovers = handoversIn(names, missed);
    return missed.flatMap((change) => withRenames(names, 'bound', change, handovers.get(change)));
  };
  return { states, changes, names, eventsAfter };
}

/** As an informer does. Gives the version that it would resume from, or nothing if the watcher is sent no event. */
function absorb(cache: ReturnType<typeof listed>, { previous, current, revision }: CacheChange, isStrict: boolean) {
  const [before, after] = [previous, current].map((record) => (record && isVisible(record) ? record : undefined));
  if (isStrict && before) expect(cache.get(shownName(before))?.[0]).toBe(before.key);
  if (isStrict && after) expect(cache.has(shownName(after))).toBe(before !== undefined);
  if (after) cache.set(shownName(after), [after.key, after.value]);
  else if (before) cache.delete(shownName(before));
  return after?.revision ?? (before && revision);
}

const writes = fc.array(fc.tuple(fc.constantFrom(...KEYS), fc.constantFrom('x', 'y', 'hidden', undefined, undefined)), {
  maxLength: 25,
  size: 'max',
});
const check = (property) => fc.assert(property, { seed: 15, numRuns: 500 });

it('lists an earlier revision with the names that records had then', () => {
  check(
    fc.property(writes, (made) => {
      const { states, changes, names } = play(made);
      for (const [revision, state] of states.entries()) {
        const shown = [...state.values()].filter(isVisible).map(namingBefore(names, changes.slice(revision)));
        expect(shown.map(shownName)).toEqual([...listed(state).keys()]);
      }
    }),
  );
});

it('takes a watcher from any list to the latest, and never gives a name to two records', () => {
  check(
    fc.property(writes, fc.nat(), (made, pick) => {
      const { states, eventsAfter } = play(made);
      const from = pick % states.length;
      const cache = listed(states[from]);
      for (const event of eventsAfter(from)) absorb(cache, event, true);
      expect(cache).toEqual(listed(states.at(-1)));
    }),
  );
});

it('loses nothing for a watcher that is cut off at any event, and resumes from the last that it saw', () => {
  check(
    fc.property(writes, (made) => {
      const { states, eventsAfter } = play(made);
      const events = eventsAfter(0);
      const seen = new Map();
      let resumeFrom = 0;
      for (const event of events) {
        resumeFrom = absorb(seen, event, true) ?? resumeFrom;
        const cache = new Map(seen);
        for (const missed of eventsAfter(resumeFrom)) absorb(cache, missed, false);
        expect(cache).toEqual(listed(states.at(-1)));
      }
    }),
  );
});
