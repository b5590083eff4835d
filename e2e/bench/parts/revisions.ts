import { applyAll, namespace, reaches, subscription, until, type Hub } from '../../harness/index.js';
import type { Teardown } from '../../harness/teardown.js';
import type { Figure } from '../figure.js';
import { cutsOf } from '../metrics.js';
import { startSimulatedFleet } from '../simulation/fleet.js';
import { simulatedTemplate } from '../simulation/running.js';
import { median, ratioOf, repeat } from '../timing.js';
import { cpuMs } from '../usage.js';

/** The warm-up fills the history, so that each measured Revision also pushes an old one out. */
const [WARM_UP, ROUNDS] = [10, 20];
const PATIENCE = { timeoutMs: 300_000, intervalMs: 250 };
const everything = subscription('fleet/all', [{ apiVersion: 'apps/v1', kind: 'Deployment' }]);

type Cost = { cutMs: number; cpuMs: number };

async function hubWith(templates: number, teardown: Teardown): Promise<Hub> {
  const fleet = await startSimulatedFleet(teardown);
  const { hub } = fleet;
  await fleet.join(2);
  await applyAll(hub, namespace('fleet'));
  await repeat(templates, (index) => applyAll(hub, simulatedTemplate(index)));
  await applyAll(hub, everything);
  await until('the first Revision', async () => (await cutsOf(hub)).count > 0, PATIENCE);
  await reaches(hub, everything, 'Ready');
  return hub;
}

async function costOfEdit(hub: Hub, release: number): Promise<Cost> {
  const [before, spent] = [await cutsOf(hub), cpuMs(hub)];
  await applyAll(hub, simulatedTemplate(0, release));
  await until('its Revision', async () => (await cutsOf(hub)).count > before.count, PATIENCE);
  const { count, seconds } = await cutsOf(hub);
  if (count !== before.count + 1) throw new Error(`one edit made ${count - before.count} Revisions`);
  return { cutMs: (seconds - before.seconds) * 1000, cpuMs: cpuMs(hub) - spent };
}

/** One edit of a Subscription that sends 10,000 templates, against one that sends 100. Each has a hub of its own. */
export async function* revisions(teardown: Teardown): AsyncGenerator<Figure> {
  const [small, large] = [await hubWith(100, teardown), await hubWith(10_000, teardown)];
  const samples = new Map<Hub, Cost[]>([
    [small, []],
    [large, []],
  ]);
  for (let round = 1; round <= WARM_UP + ROUNDS; round++) {
    for (const hub of round % 2 === 0 ? [small, large] : [large, small]) {
      const cost = await costOfEdit(hub, round);
      if (round > WARM_UP) samples.get(hub)?.push(cost);
    }
  }
  const figure = (work: string, measure: keyof Cost): Figure => {
    const of = (hub: Hub): number => median(samples.get(hub)?.map((cost) => cost[measure]) ?? []);
    const ratio = ratioOf({ hub: of(large), direct: of(small) }, 'ms');
    return { work: `${work}, with 10,000 templates against 100`, ...ratio, required: 2, aim: 1.2 };
  };
  yield figure('Cutting and storing the Revision of one edit', 'cutMs');
  yield figure("The hub's processor time from the edit until then", 'cpuMs');
}
