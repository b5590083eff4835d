import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ABSENT, type Entry } from '../store.js';
import { FIRST_SEGMENT, Mirror, type Segment } from './mirror.js';

const MIB = 1024 * 1024;
/** Low keys are edited often and high ones seldom, so old segments hold entries that are still live. */
const edit = fc.record({
  key: fc.oneof({ arbitrary: fc.nat(2), weight: 10 }, { arbitrary: fc.nat(40), weight: 1 }).map(String),
  value: fc.constantFrom(undefined, '', 'small', 'x'.repeat(MIB / 10), 'x'.repeat(2 * MIB)),
});

it('keeps a log of bounded size, which from its floor on replays to the present state', () => {
  const commits = fc.array(fc.uniqueArray(edit, { selector: ({ key }) => key, maxLength: 3 }), {
    minLength: 200,
    maxLength: 300,
  });
  fc.assert(
    fc.property(commits, (batches) => {
      const mirror = new Mirror();
      const model = new Map<string, Entry>();
      let log: Segment[] = [FIRST_SEGMENT];
      let mostLive = 0;
      mirror.apply(FIRST_SEGMENT);
      for (const batch of batches) {
        const { segment, revisions } = mirror.plan(
          batch.map((write) => ({ ...write, expected: model.get(write.key)?.revision ?? ABSENT })),
        );
        mirror.apply(segment);
        batch.forEach(({ key, value }, index) =>
          value === undefined ? model.delete(key) : model.set(key, { key, value, revision: revisions[index]! }),
        );
        log = [...log, segment].filter(({ sequence }) => sequence >= segment.floor);
        mostLive = Math.max(mostLive, bytesOf([...model.values()]));
      }
      const replayed = new Mirror();
      for (const segment of log) replayed.apply(segment);
      const summary = (entries: Entry[]) =>
        new Map(entries.map(({ key, value, revision }) => [key, [value.length, revision]]));
      expect(summary(replayed.list(''))).toEqual(summary([...model.values()]));
      expect(replayed.floor).toBeGreaterThan(1);
      expect(bytesOf(log.flatMap(({ carried, changes }) => [...carried, ...changes]))).toBeLessThan(
        3 * mostLive + 24 * MIB,
      );
    }),
    { seed: 1, numRuns: 30 },
  );
});

it('keeps a bounded number of segments under small edits', () => {
  const mirror = new Mirror();
  mirror.apply(FIRST_SEGMENT);
  for (let count = 0; count < 5000; count++) {
    const key = count === 0 ? 'untouched' : 'lease';
    mirror.apply(mirror.plan([{ key, value: 'held', expected: mirror.get(key)?.revision ?? ABSENT }]).segment);
  }
  expect(mirror.sequence - mirror.floor).toBeLessThan(520);
  expect(mirror.get('untouched')).toEqual({ key: 'untouched', value: 'held', revision: 2 });
});

function bytesOf(entries: { value: string | undefined }[]): number {
  return entries.reduce((sum, { value }) => sum + (value?.length ?? 0), 0);
}
