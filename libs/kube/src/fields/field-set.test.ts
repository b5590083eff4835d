import fc from 'fast-check';
import { expect, it } from 'vitest';
import { SEEDED } from '../testing/arbitraries.js';
import { countPaths, difference, fieldNode, formatPaths, intersection, union, type FieldSet } from './field-set.js';

const paths = fc.array(fc.stringMatching(/^(\.[abc]){1,3}$/), { maxLength: 8 });

function setOf(members: string[], prefix = ''): FieldSet {
  const below = ['a', 'b', 'c'].filter((name) => members.some((path) => path.startsWith(`${prefix}.${name}`)));
  return fieldNode(
    members.includes(prefix),
    below.map((name) => [`f:${name}`, setOf(members, `${prefix}.${name}`)]),
  );
}

it('combines trees as it would sets of their paths', () => {
  const agrees = fc.property(paths, paths, (a, b) => {
    const [first, second] = [setOf(a), setOf(b)];
    expect(union(first, second)).toEqual(setOf([...a, ...b]));
    expect(difference(first, second)).toEqual(setOf(a.filter((path) => !b.includes(path))));
    expect(intersection(first, second)).toEqual(setOf(a.filter((path) => b.includes(path))));
    expect([[...formatPaths(first)], countPaths(first)]).toEqual([[...new Set(a)].sort(), new Set(a).size]);
  });
  fc.assert(agrees, SEEDED);
});
