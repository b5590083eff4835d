import { expect, it } from 'vitest';
import { excludes, nextLineage, type Point } from './lineage.js';

const after = (start: Point, writers: string[]): Point =>
  writers.reduce((head, writer) => ({ sequence: head.sequence + 1, lineage: nextLineage(head, writer) }), start);
const fork = after({ sequence: 0 }, ['a', 'b']);
const crowd = Array.from({ length: 100 }, (_, index) => `writer-${index}`);

it.each([
  ['an earlier writer', 'a'],
  ['a writer that it never knew', 'c'],
])('knows that a log which has overtaken a lost commit of %s does not include it', (_, writer) => {
  expect(excludes(after(fork, ['b', 'b', 'b']), after(fork, [writer]))).toBe(true);
});

it('never excludes an ancestor, however many writers have come since, and stays small', () => {
  for (const count of [0, 1, 30, 31, 32, 33, 100]) {
    const head = after(fork, crowd.slice(0, count));
    expect(excludes(head, fork)).toBe(false);
    expect(head.lineage?.writers.length).toBeLessThanOrEqual(32);
  }
});

it('never excludes an ancestor across the commits of a release that keeps no lineage', () => {
  const bare = { sequence: fork.sequence + 1 };
  expect([excludes(bare, fork), excludes(after(bare, ['c']), fork), excludes(after(bare, ['c']), bare)]).toEqual([
    false,
    false,
    false,
  ]);
});
