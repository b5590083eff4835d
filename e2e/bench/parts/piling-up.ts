import { UMBRA_API } from '@umbra/api';
import type { KubeObject } from '@umbra/kube';
import { applyAll, grant, manifest, namespace, subscription } from '../../harness/index.js';
import { rounded, type Figure, type Part } from '../figure.js';
import { startSimulatedFleet, type SimulatedFleet } from '../simulation/fleet.js';
import { simulatedTemplate } from '../simulation/running.js';
import { repeat, timed } from '../timing.js';
import { cpuMs } from '../usage.js';
import { calm } from './fleet-measures.js';

const CLUSTERS = 10;

function override(template: number, index: number): KubeObject {
  const feed = { apiVersion: 'apps/v1', kind: 'Deployment', name: `app-${template}` };
  const overrides = [{ type: 'MergePatch', value: `metadata: {annotations: {last: "${index}"}}` }];
  return manifest(UMBRA_API, 'Override', `fleet/app-${template}-${index}`, { spec: { feed, overrides } });
}

const proxyGrant = (index: number): KubeObject =>
  grant(`user-${index}`, `user-${index}`, { role: 'view', namespaces: ['fleet'], clusterSelector: {}, proxy: true });

/** Each quarter is written one object at a time, and its processor time runs until the hub is calm again. */
async function* inQuarters(
  fleet: SimulatedFleet,
  name: string,
  count: number,
  make: (index: number) => KubeObject,
): AsyncGenerator<Figure> {
  const { hub } = fleet;
  const [elapsed, spent]: [number[], number[]] = [[], []];
  for (let first = 0; first < count; first += count / 4) {
    const before = cpuMs(hub);
    elapsed.push(await timed(() => repeat(count / 4, (index) => applyAll(hub, make(first + index)), 1)));
    await calm(fleet);
    spent.push(cpuMs(hub) - before);
  }
  for (const [what, quarters] of Object.entries({ time: elapsed, "the hub's processor time": spent })) {
    yield {
      work: `${name}: ${what} of the last quarter, against the first`,
      measured: (quarters.at(-1) ?? NaN) / (quarters[0] ?? NaN),
      unit: '×',
      required: 1.5,
      aim: 1.1,
      detail: `${quarters.map((ms) => rounded((4 * ms) / count)).join(', ')} ms for each`,
    };
  }
}

/** Whether a write costs more for all those like it that came before. */
export const pilingUp: Part = async function* (teardown) {
  const fleet = await startSimulatedFleet(teardown);
  const { hub } = fleet;
  await fleet.join(CLUSTERS);
  const templates = Array.from({ length: 101 }, (_, index) => simulatedTemplate(index));
  await applyAll(hub, namespace('fleet'), ...templates, subscription('fleet/all', [{ kind: '*' }]));
  // Otherwise the first quarter would also pay for compiling the code, and flatter the last.
  await repeat(500, (index) => applyAll(hub, override(1 + (index % 100), index)), 1);
  await repeat(200, async (index) => {
    await applyAll(hub, proxyGrant(index));
    await hub.client.delete(proxyGrant(index));
  });
  await calm(fleet);
  yield* inQuarters(fleet, '500 Overrides of one template', 500, (index) => override(0, index));
  yield* inQuarters(fleet, '2,000 proxy Grants', 2000, proxyGrant);
};
