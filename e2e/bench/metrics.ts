import type { Hub } from '../harness/index.js';

/** The values of some of a hub's metrics that have no labels, read at one moment. */
export async function readMetrics({ client }: Hub, ...names: string[]): Promise<number[]> {
  const text = await client.text({ path: '/metrics' });
  return names.map((name) => {
    const [, value] = new RegExp(`^${name} (\\S+)$`, 'm').exec(text) ?? [];
    if (value === undefined) throw new Error(`the hub has no metric ${name}`);
    return Number(value);
  });
}

/** How many Revisions a hub has cut, and how long they took in all. */
export async function cutsOf(hub: Hub): Promise<{ count: number; seconds: number }> {
  const [count = NaN, seconds = NaN] = await readMetrics(
    hub,
    'umbra_hub_revision_seconds_count',
    'umbra_hub_revision_seconds_sum',
  );
  return { count, seconds };
}
