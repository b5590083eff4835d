/** Throws an error that starts with the rule, if it does not hold. */
export function ensure(holds: unknown, rule: string, detail: string): void {
  if (!holds) throw new Error(`${rule}: ${detail}`);
}
