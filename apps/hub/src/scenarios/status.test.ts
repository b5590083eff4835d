import { keyOf } from '@umbra/api';
import { expect, it } from 'vitest';
import { configMap, delivery, deployment, subscription } from '../testing/manifests.js';
import { DEV_AND_PROD, startScenario } from '../testing/scenario.js';

const web = deployment('web', { replicas: 3 });
const app = subscription('app', [web]);

it("counts in the template's own terms, and follows the slowest cluster", async () => {
  const { admin, agents, wait } = await startScenario();
  agents.prod.verdictOn = () => 'unhealthy';
  await admin.apply(web, app);
  expect((await admin.status(web)).readyReplicas ?? 0).toBe(0);
  expect(await admin.status(app)).toMatchObject({ completedReleases: 2, readyClusters: 1, readyReplicas: 3 });
  agents.prod.verdictOn = () => 'healthy';
  agents.prod.reconsider();
  await wait(1);
  expect(await admin.status(web)).toMatchObject({ observedGeneration: 1, replicas: 3, readyReplicas: 3 });
  expect(await admin.status(app)).toMatchObject({ readyClusters: 2, readyReplicas: 6 });
});

it('steps observedGeneration back while a new cluster has yet to report', async () => {
  const { world, admin, wait } = await startScenario();
  await admin.apply(web, app);
  (await world.join('edge')).reportDelayMs = 30_000;
  await wait(10);
  expect((await admin.status(web)).observedGeneration ?? 0).toBe(0);
  await wait(60);
  expect((await admin.status(web)).observedGeneration).toBe(1);
});

it("keeps an offline cluster's last report in the template, while the Subscription is not Ready", async () => {
  const { admin, agents, wait } = await startScenario();
  await admin.apply(web, app);
  await wait(30);
  agents.prod.stop();
  await wait(10);
  expect(await admin.status(web)).toMatchObject({ readyReplicas: 3 });
  expect(await admin.condition(app)).toBe('ClusterNotReady');
});

it("shows a cluster's refusal in its Delivery", async () => {
  const { admin, agents } = await startScenario();
  agents.prod.verdictOn = () => 'refused';
  await admin.apply(web, app);
  expect((await admin.status(delivery('app', 'prod'))).problems).toEqual([
    { object: keyOf(web), reason: 'ApplyFailed', message: 'the cluster refused it' },
  ]);
});

it('sends edits while there is no leader, and places new objects once there is one again', async () => {
  const { world, admin, contents, where, wait } = await startScenario(DEV_AND_PROD, 2);
  await admin.apply(configMap('old'), subscription('all', [{ kind: '*' }]));
  world.crash(world.leader);
  await admin.quickly.apply(configMap('old', 'two'), configMap('new'));
  await wait(2);
  expect([contents(configMap('old')), where(configMap('new'))]).toEqual([['two', 'two'], []]);
  await wait(10);
  expect(where(configMap('new'))).toEqual(['dev', 'prod']);
});
