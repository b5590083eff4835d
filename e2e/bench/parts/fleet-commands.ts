import { LABEL, type Subscription } from '@umbra/api';
import { holds } from '@umbra/interpreter';
import { withValueAt, type KubeObject } from '@umbra/kube';
import { applyAll, until } from '../../harness/index.js';
import { rounded, type Figure } from '../figure.js';
import type { SimulatedFleet } from '../simulation/fleet.js';
import { simulatedTemplate } from '../simulation/running.js';
import { timed } from '../timing.js';
import { calm, readsFigure } from './fleet-measures.js';

const SUBSCRIPTION = 'subscription/all';
const COMMANDS = [['status'], ['tree', SUBSCRIPTION], ['history', SUBSCRIPTION]];
const PATIENCE = { timeoutMs: 600_000, intervalMs: 250 };

/** What people ask of a fleet, each as a process of its own. */
export async function* commands({ hub }: SimulatedFleet): AsyncGenerator<Figure> {
  const options = { timeoutMs: PATIENCE.timeoutMs };
  const runs = [
    ...COMMANDS.map(
      (args) => [`kubectl umbra ${args[0]}`, () => hub.umbra([...args, '-n', 'fleet'], options)] as const,
    ),
    ['kubectl get deliveries', () => hub.kubectl(['get', 'deliveries', '-n', 'fleet'], options)] as const,
  ];
  for (const [work, run] of runs) {
    const started = performance.now();
    const { stdout } = await run();
    yield {
      work,
      measured: (performance.now() - started) / 1000,
      unit: 's',
      detail: `${rounded(stdout.trimEnd().split('\n').length)} lines`,
    };
  }
}

/** Gives the Subscription two waves, of one cluster and of all the others, and sends one edit through them. */
export async function* waves(fleet: SimulatedFleet, subscription: KubeObject): AsyncGenerator<Figure> {
  const { hub } = fleet;
  const canary = { name: 'canary', clusterSelector: { matchLabels: { [LABEL.clusterName]: 'c0' } } };
  const rolledOut = async (after: number): Promise<number> => {
    const stored = await hub.client.get<Subscription>(subscription);
    const revision = stored.status?.revision ?? 0;
    return holds(stored, 'RolledOut') && holds(stored, 'Ready') && revision > after ? revision : 0;
  };
  await applyAll(
    hub,
    withValueAt(subscription, ['spec', 'rollout'], { waves: [canary, { name: 'others', clusterSelector: {} }] }),
  );
  const before = await until('the waves to be set up', () => rolledOut(0), PATIENCE);
  await calm(fleet);
  let elapsed = NaN;
  const reads = await fleet.readingDuring(async () => {
    elapsed = await timed(async () => {
      await applyAll(hub, simulatedTemplate(0, -1));
      await until('the edit to pass both waves', () => rolledOut(before), PATIENCE);
    });
  });
  yield { work: 'One edit passes two waves', measured: elapsed / 1000, unit: 's' };
  yield readsFigure('during those waves', reads, {});
}
