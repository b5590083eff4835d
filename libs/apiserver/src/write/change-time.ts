let last = 0;

/**
 * The time of a change, in epoch milliseconds. Changes within one millisecond get rising fractions, since which of two
 * came first decides whether an override waits.
 */
export function changeTime(): number {
  const now = Date.now();
  return (last = Math.floor(last) === now ? last + 0.001 : now);
}
