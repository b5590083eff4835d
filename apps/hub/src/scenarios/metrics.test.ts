import { keyOf } from '@umbra/api';
import { expect, it } from 'vitest';
import { cluster, configMap, deployment, grant, subscription } from '../testing/manifests.js';
import { alike, startScenario } from '../testing/scenario.js';

const settings = configMap('settings');
const web = (image) => deployment('web', { image });

/** Each series that a person is shown, without the prefix and the quotes. */
async function scrape({ world, caller }) {
  const text = await world.clock.finish(world.replica().fleetMetrics(caller.user));
  const samples = [...text.matchAll(/^umbra_hub_(\S+) (\S+)$/gm)];
  return Object.fromEntries(samples.map(([, name, value]) => [name.replaceAll('"', ''), Number(value)]));
}
const ofApp = async (person) =>
  Object.fromEntries(
    Object.entries(await scrape(person)).flatMap(([series, value]) => {
      const [, name] = /^subscription_(\w+)\{namespace=shop,subscription=app\}$/.exec(series) ?? [];
      return name ? [[name, value]] : [];
    }),
  );

it('follows a rollout through an approval and a failure', async () => {
  const { admin, agents } = await startScenario();
  const waves = [
    { name: 'dev', clusterSelector: { matchLabels: { env: 'dev' } } },
    { name: 'prod', clusterSelector: { matchLabels: { env: 'prod' } }, approval: 'Manual' },
  ];
  await admin.apply(web('v1'), subscription('app', [web()]));
  const atRest = { ready: 1, stalled: 0, waiting: 0, rollout_stalled: 0, pending_approvals: 0 };
  expect(await ofApp(admin)).toEqual({ ...atRest, clusters: 2, ready_clusters: 2, drift_repairs_total: 0 });
  await admin.apply(subscription('app', [web()], { rollout: { waves } }));
  await admin.apply(web('v2'));
  expect(await ofApp(admin)).toMatchObject({
    ...atRest,
    ready: 0,
    waiting: 1,
    pending_approvals: 1,
    ready_clusters: 1,
  });
  agents.dev.verdictOn = () => 'refused';
  await admin.apply(web('v3'));
  expect(await ofApp(admin)).toMatchObject({ ready: 0, stalled: 1, rollout_stalled: 1, waiting: 0 });
});

it('shows clusters that are offline or out of service, and forgets those that are deleted', async () => {
  const { admin, agents } = await startScenario();
  agents.dev.stop();
  await admin.patch(cluster('prod'), { spec: { unschedulable: true, frozen: true } });
  expect(await scrape(admin)).toMatchObject({
    'cluster_ready{cluster=dev}': 0,
    'cluster_connected{cluster=dev}': 0,
    'cluster_cordoned{cluster=dev}': 0,
    'cluster_ready{cluster=prod}': 1,
    'cluster_cordoned{cluster=prod}': 1,
    'cluster_frozen{cluster=prod}': 1,
  });
  await admin.delete(cluster('dev'));
  expect(Object.keys(await scrape(admin)).join()).not.toContain('dev');
});

it('counts drift for its cluster and its Subscription', async () => {
  const { admin, agents, wait } = await startScenario();
  await admin.apply(settings, subscription('app', [settings]));
  const report = { key: keyOf(settings), digest: agents.dev.orderFor(settings).digest, state: 'Applied' };
  agents.dev.send({ type: 'reports', reports: [{ ...report, repaired: 'was changed' }], bound: [], unbound: [] });
  await wait(1);
  expect(await scrape(admin)).toMatchObject({
    'cluster_drift_repairs_total{cluster=dev}': 1,
    'cluster_drift_repairs_total{cluster=prod}': 0,
    'subscription_drift_repairs_total{namespace=shop,subscription=app}': 1,
  });
});

it('has series in proportion to clusters plus Subscriptions', async () => {
  const { admin } = await startScenario(alike(5));
  await admin.apply(settings, ...['a', 'b', 'c', 'd'].map((name) => subscription(name, [settings])));
  // A scripted agent has no certificate.
  expect(Object.keys(await scrape(admin))).toHaveLength(5 * 7 + 4 * 8);
});

it('shows a tenant only the clusters and Subscriptions that they may read', async () => {
  const { admin, tenant } = await startScenario();
  const subjects = async () => [...new Set(Object.keys(await scrape(tenant)).map((name) => /\{.*/.exec(name)[0]))];
  await admin.apply(settings, subscription('app', [settings]));
  expect(await subjects()).toEqual([]);
  await admin.apply(grant('tenant', { env: 'dev' }, { namespaces: ['other'] }));
  expect(await subjects()).toEqual(['{cluster=dev}']);
  await admin.apply(grant('tenant', { env: 'dev' }, { role: 'view' }));
  expect(await subjects()).toEqual(['{cluster=dev}', '{namespace=shop,subscription=app}']);
});
