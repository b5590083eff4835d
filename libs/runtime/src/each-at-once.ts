/** Runs `work` on every item, so many at a time. It lets all that have started end before it throws. */
export async function eachAtOnce<T>(
  items: Iterable<T>,
  concurrency: number,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const all = [...items];
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < all.length) await work(all[next++] as T);
  };
  const outcomes = await Promise.allSettled(Array.from({ length: Math.min(concurrency, all.length) }, worker));
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
}
