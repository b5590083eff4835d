type Keyed = { readonly key: string };

const byKey = (a: Keyed, b: Keyed): number => (a.key < b.key ? -1 : 1);

/** In one pass, which sorts only when twice `count` have gathered. */
function firstOf<T extends Keyed>(records: readonly T[], count: number): T[] {
  const first: T[] = [];
  let bound: string | undefined;
  for (const record of records) {
    if ((bound !== undefined && record.key > bound) || first.push(record) < 2 * count) continue;
    first.sort(byKey).length = count;
    bound = first.at(-1)?.key;
  }
  return first.sort(byKey).slice(0, count);
}

/** Records with distinct keys, in order. If no more than `expected` are read, as for a page, the rest are never sorted. */
export function* inKeyOrder<T extends Keyed>(records: readonly T[], expected: number): Generator<T> {
  const first = firstOf(records, expected);
  yield* first;
  if (first.length < records.length) yield* records.toSorted(byKey).slice(first.length);
}
