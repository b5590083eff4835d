export type Backoff = { firstMs: number; maxMs: number };

/** The delay before another try, which doubles with each failure that came before this one. */
export function backoffMs({ firstMs, maxMs }: Backoff, earlierFailures: number): number {
  return Math.min(maxMs, firstMs * 2 ** earlierFailures);
}
