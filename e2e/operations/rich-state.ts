// The state that a release is tested with: one of everything that an upgrade could lose, end early or do again.
import { CLUSTERNET_API, UMBRA_API } from '@umbra/api';
import { jsonEqual, valueAt, type JsonObject, type KubeObject } from '@umbra/kube';
import {
  applyAll,
  claim,
  CLAIM_SPEC,
  configMap,
  deployment,
  feedOf,
  find,
  grant,
  inClusters,
  manifest,
  mintToken,
  namespace,
  podTemplate,
  reaches,
  subscription,
  until,
} from '../harness/index.js';
import type { ReleasedFleet, Site } from './released-fleet.js';
import { statusIsCurrent } from './status-pass.js';

/** The longest time that the API takes, which is 68 years. A fixture must not change as it ages. */
const LONGEST_SECONDS = 2 ** 31 - 1;
const CONTAINER = { image: 'busybox' };

/** Kubernetes completes a Job that needs no completions at once, so the clusters need no nodes. */
function job(path: string, spec: JsonObject = {}): KubeObject {
  const template = podTemplate('job', { container: CONTAINER, pod: { restartPolicy: 'Never' } });
  return manifest('batch/v1', 'Job', path, { spec: { completions: 0, template, ...spec } });
}

const holding = (path: string): KubeObject => configMap(path, { key: 'old' });

/** The templates as they are first delivered. Each has a Subscription of the same name, unless it says otherwise. */
export const TEMPLATES = {
  /** It is in every cluster, and nothing holds it. */
  plain: holding('shop/plain'),
  /** Its edit has reached c1, and c2 waits for the next wave. */
  waved: holding('shop/waved'),
  /** Its edit has reached c1, and c2 is paused. */
  paused: holding('shop/paused'),
  /** Its removal from c2 and c3 waits for approval. */
  narrowed: holding('shop/narrowed'),
  /** Its Subscription is deleted, and c3 has not confirmed because it is offline. */
  withdrawn: holding('shop/withdrawn'),
  /** An ApplyLater override for c2 waits for its next edit. */
  overridden: holding('shop/overridden'),
  /** It was in c1 before Umbra took it over. */
  adopted: holding('shop/adopted'),
  /** It has finished in c1, and is still there. */
  finished: job('shop/finished'),
  /** It has finished in c1, and its TTL has removed it. */
  expired: job('shop/expired', { ttlSecondsAfterFinished: 0 }),
  /** It has three replicas in c1, and two in c2. */
  divided: deployment('shop/divided', {
    replicas: 5,
    container: { ...CONTAINER, envFrom: [{ secretRef: { name: 'password' } }] },
  }),
  /** It has no Subscription, and follows the Deployment. */
  password: manifest('v1', 'Secret', 'shop/password', { stringData: { password: 'correct-horse-battery' } }),
  /** It is bound to a volume in c1. */
  claimed: claim('shop/claimed'),
  /** The tenant, who has a Grant only for c1, sends it there. */
  tenants: holding('team/tenants'),
} satisfies Record<string, KubeObject>;

const pathOf = ({ metadata }: KubeObject): string => `${metadata.namespace}/${metadata.name}`;

export const subscriptionOf = (template: KubeObject, spec?: JsonObject): KubeObject =>
  subscription(pathOf(template), [template], spec);

export const withValue = (template: KubeObject, key: string): KubeObject => ({ ...template, data: { key } });

export const clusterOf = ({ name }: Site): KubeObject => manifest(UMBRA_API, 'Cluster', name);

/** Brings a new fleet to the state that `TEMPLATES` describes, and waits until it is at rest. The agent of c3 ends. */
export async function buildRichState(fleet: ReleasedFleet): Promise<{ tenantToken: string }> {
  const { hub } = fleet;
  // The hub would delete the used join tokens a day after they expire.
  await hub.kubectl(['delete', 'tokens', '--all']);
  await applyAll(hub, namespace('shop'), namespace('team'));
  await send(fleet, TEMPLATES.plain);
  const tenantToken = await admitTenant(fleet);
  await divideDeployment(fleet);
  await bindClaim(fleet);
  await finishJobs(fleet);
  await adoptObject(fleet);
  await holdRollout(fleet);
  await pauseCluster(fleet);
  await deferOverride(fleet);
  await awaitApproval(fleet);
  await awaitOfflineCluster(fleet);
  await deploymentIsAtRest(fleet);
  await statusIsCurrent(hub);
  return { tenantToken };
}

export async function takeOffline({ hub }: ReleasedFleet, sites: Site[]): Promise<void> {
  for (const { agent } of sites) await agent.kill('SIGTERM');
  for (const site of sites) await reaches(hub, clusterOf(site), 'Ready', 'AgentOffline');
}

async function send({ hub }: ReleasedFleet, template: KubeObject, spec?: JsonObject): Promise<void> {
  await applyAll(hub, template, subscriptionOf(template, spec));
  await reaches(hub, subscriptionOf(template), 'Applied');
}

/** Edits a template, and waits until c1 has the edit and c2 is held back for that reason. */
async function editWhileHeld({ hub }: ReleasedFleet, template: KubeObject, reason: string): Promise<void> {
  await applyAll(hub, withValue(template, 'new'));
  await until(`c1 to report the edit of ${pathOf(template)}`, async () =>
    (await hub.client.reports(template)).items.some((report) => valueAt(report, ['data', 'key']) === 'new'),
  );
  await reaches(hub, subscriptionOf(template), 'Applied', reason);
}

async function admitTenant({ hub, c1 }: ReleasedFleet): Promise<string> {
  const clusterSelector = { matchLabels: { 'clusters.clusternet.io/cluster-name': c1.name } };
  await applyAll(hub, grant('tenant', 'tenant', { role: 'edit', namespaces: ['team'], clusterSelector, proxy: true }));
  const token = await mintToken(hub, { user: { name: 'tenant' }, ttlSeconds: LONGEST_SECONDS });
  const tenant = hub.withToken(token);
  await applyAll(tenant, TEMPLATES.tenants, subscriptionOf(TEMPLATES.tenants, inClusters(c1.name)));
  await reaches(tenant, subscriptionOf(TEMPLATES.tenants), 'Ready');
  await until("the tenant's Grant to reach c1", () => tenant.client.cluster(c1.name).get(TEMPLATES.tenants));
  return token;
}

async function divideDeployment(fleet: ReleasedFleet): Promise<void> {
  const weighted = (name: string, weight: number): JsonObject => ({
    clusterAffinity: { matchLabels: { 'clusters.clusternet.io/cluster-name': name } },
    weight,
  });
  await applyAll(fleet.hub, TEMPLATES.password);
  await send(fleet, TEMPLATES.divided, {
    schedulingStrategy: 'Dividing',
    subscribers: [weighted('c1', 3), weighted('c2', 2)],
  });
}

/** Kubernetes writes a Deployment's status several times while it makes the pods, which then stay Pending. */
async function deploymentIsAtRest({ hub }: ReleasedFleet): Promise<void> {
  await until('the hub to have the last status of the Deployment', async () => {
    const { items } = await hub.client.reports(TEMPLATES.divided);
    const hasAllPods = (report: KubeObject): boolean =>
      valueAt(report, ['status', 'updatedReplicas']) === valueAt(report, ['spec', 'replicas']);
    return items.length === 2 && items.every(hasAllPods);
  });
}

async function bindClaim(fleet: ReleasedFleet): Promise<void> {
  const { hub, c1 } = fleet;
  const { accessModes, resources } = CLAIM_SPEC;
  const volume = manifest('v1', 'PersistentVolume', 'disk', {
    spec: { accessModes, capacity: resources.requests, csi: { driver: 'disks.example.com', volumeHandle: 'disk' } },
  });
  const phaseOf = (object: KubeObject): unknown => valueAt(object, ['status', 'phase']);
  await c1.client.create(volume);
  await until('the volume to be available', async () => phaseOf(await c1.client.get(volume)) === 'Available');
  await send(fleet, TEMPLATES.claimed, inClusters('c1'));
  await reaches(hub, subscriptionOf(TEMPLATES.claimed), 'Ready');
  await until('the hub to show the volume as bound', async () =>
    (await hub.client.bound(TEMPLATES.claimed)).items.some((found) => phaseOf(found) === 'Bound'),
  );
}

async function finishJobs(fleet: ReleasedFleet): Promise<void> {
  for (const template of [TEMPLATES.finished, TEMPLATES.expired]) {
    await send(fleet, template, inClusters('c1'));
    await reaches(fleet.hub, template, 'Complete');
  }
  await until('the TTL to remove the Job', async () => !(await find(fleet.c1, TEMPLATES.expired)));
}

async function adoptObject(fleet: ReleasedFleet): Promise<void> {
  await fleet.c1.client.create(withValue(TEMPLATES.adopted, 'theirs'));
  await send(fleet, TEMPLATES.adopted, { ...inClusters('c1'), conflictResolution: 'Adopt' });
}

async function holdRollout(fleet: ReleasedFleet): Promise<void> {
  for (const soakSeconds of [0, LONGEST_SECONDS])
    await send(fleet, TEMPLATES.waved, { ...inClusters('c1', 'c2'), rollout: { waves: [{ count: 1 }], soakSeconds } });
  await editWhileHeld(fleet, TEMPLATES.waved, 'WaitingForWave');
}

async function pauseCluster(fleet: ReleasedFleet): Promise<void> {
  await send(fleet, TEMPLATES.paused, inClusters('c1', 'c2'));
  await fleet.hub.umbra(['pause', 'paused', '-n', 'shop', '--cluster-id', 'c2']);
  await editWhileHeld(fleet, TEMPLATES.paused, 'Paused');
}

async function deferOverride(fleet: ReleasedFleet): Promise<void> {
  await send(fleet, TEMPLATES.overridden, inClusters('c1', 'c2'));
  const overrides = [{ type: 'MergePatch', value: JSON.stringify({ data: { key: 'local' } }) }];
  const localization = manifest(CLUSTERNET_API, 'Localization', 'cluster-c2/overridden', {
    spec: { feed: feedOf(TEMPLATES.overridden), overridePolicy: 'ApplyLater', overrides },
  });
  await applyAll(fleet.hub, localization);
  await reaches(fleet.hub, localization, 'Matched');
}

async function awaitApproval(fleet: ReleasedFleet): Promise<void> {
  const spec = { removalApproval: { minClusters: 2 } };
  await send(fleet, TEMPLATES.narrowed, spec);
  await applyAll(fleet.hub, subscriptionOf(TEMPLATES.narrowed, { ...spec, ...inClusters('c1') }));
  await reaches(fleet.hub, subscriptionOf(TEMPLATES.narrowed), 'Scheduled', 'AwaitingApproval');
}

async function awaitOfflineCluster(fleet: ReleasedFleet): Promise<void> {
  const { hub, c3 } = fleet;
  const withdrawn = subscriptionOf(TEMPLATES.withdrawn);
  await send(fleet, TEMPLATES.withdrawn);
  await takeOffline(fleet, [c3]);
  await hub.client.delete(withdrawn);
  await until('the removal to wait for c3 alone', async () =>
    jsonEqual(valueAt(await hub.client.get(withdrawn), ['status', 'removingFrom']), [c3.name]),
  );
}
