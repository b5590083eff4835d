import { UMBRA_API } from '@umbra/api';
import type { JsonObject, KubeObject } from '@umbra/kube';
import { applyAll, deployment, find, manifest, podTemplate, subscription, until } from '../../harness/index.js';
import type { Teardown } from '../../harness/teardown.js';
import { rounded, type Figure } from '../figure.js';
import { startRig } from '../rig.js';
import { repeat } from '../timing.js';
import { peakMiB, residentMiB } from '../usage.js';

const PODS = 100_000;
const MORE_PODS = 10_000;
const TIMEOUT_MS = 600_000;

const web = deployment('hub/web');
const bindsPods = manifest(UMBRA_API, 'Interpreter', 'pods', {
  spec: {
    target: { apiVersion: 'apps/v1', kind: 'Deployment' },
    bound: { rules: [{ apiVersion: 'v1', kind: 'Pod', owned: true }] },
  },
});

const pod = (name: string, metadata: JsonObject = {}): KubeObject =>
  manifest('v1', 'Pod', `hub/${name}`, {
    ...podTemplate(name, { pod: { automountServiceAccountToken: false } }),
    metadata,
  });

/** The pods are in the Deployment's own namespace, where a rule that binds pods has to look at every one. */
export async function* pods(teardown: Teardown): AsyncGenerator<Figure> {
  const fleet = await startRig(teardown, { clusters: 1 });
  const { hub } = fleet;
  const cluster = fleet.cluster('c1');
  await applyAll(cluster, manifest('v1', 'ServiceAccount', 'hub/default'));
  await applyAll(hub, web, subscription('hub/web', [web]));
  const { metadata } = await until('the Deployment', () => find(cluster, web));
  const ownerReferences = [{ apiVersion: web.apiVersion, kind: web.kind, name: metadata.name, uid: metadata.uid }];

  let [unrelated, owned] = [0, 0];
  const addUnrelated = (count: number): Promise<void> =>
    repeat(count, () => cluster.client.create(pod(`other-${unrelated++}`)));
  /** It is listed and watched last, so when the hub shows it the agent has been through all the others. */
  const addOwned = (): Promise<unknown> => cluster.client.create(pod(`web-${owned++}`, { ownerReferences }));
  const reported = (): Promise<unknown> =>
    until('only the owned pods', async () => (await hub.client.bound(web)).items.length === owned, {
      timeoutMs: TIMEOUT_MS,
      intervalMs: 500,
    });
  const memory = (when: string): Figure[] =>
    Object.entries({ Hub: hub, Agent: cluster.agent }).map(([name, program]) => ({
      work: `${name} memory ${when}`,
      measured: residentMiB(program),
      unit: 'MiB',
      detail: `${rounded(unrelated)} unrelated pods; peak ${rounded(peakMiB(program))} MiB`,
    }));

  yield* memory('at first');
  await addUnrelated(PODS);
  yield* memory('with no rule for pods');
  await addOwned();
  await applyAll(hub, bindsPods);
  await reported();
  yield* memory("once an Interpreter binds the Deployment's pods");
  await addUnrelated(MORE_PODS);
  await addOwned();
  await reported();
  yield* memory('as more arrive under that rule');
}
