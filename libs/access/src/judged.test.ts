import { expect, it } from 'vitest';
import { Judged } from './judged.js';

const grantsFor = (name) => [{ spec: { subjects: [{ kind: 'User', name }] } }];
const ann = { name: 'ann', groups: [] };

it('finds the sources that rest on a user through others, also round a cycle', () => {
  const judged = new Judged();
  judged.noteUser('a', ann);
  for (const [source, other] of ['ba', 'cb', 'ac', 'ad']) judged.noteSource(source, other);
  expect(judged.restingOn(grantsFor('ann'))).toEqual(new Set('abc'));
});

it('notes a user again for a source that was deleted and restored, and keeps what rests on it', () => {
  const judged = new Judged();
  judged.noteUser('a', ann);
  judged.noteSource('b', 'a');
  judged.forget('a');
  expect(judged.restingOn(grantsFor('ann'))).toEqual(new Set());
  judged.noteUser('a', ann);
  expect(judged.restingOn(grantsFor('ann'))).toEqual(new Set('ab'));
});

it('rules nothing out once it has had to drop a note, even when it has room again', () => {
  const judged = new Judged();
  judged.noteUser('a', { name: 'bob', groups: Array.from({ length: 500_000 }, (_, at) => String(at)) });
  judged.noteUser('b', ann);
  judged.forget('a');
  expect(judged.restingOn(grantsFor('ann'))).toBe('all');
});
