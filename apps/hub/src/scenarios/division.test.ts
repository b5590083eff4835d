import { recordKeyOf } from '@umbra/apiserver';
import { shareOf } from '@umbra/controllers';
import { DIVISION_KEY, parseReportKey, SUMMARIES } from '@umbra/delivery';
import { StoreUnavailable } from '@umbra/store';
import { expect, it } from 'vitest';
import { checkRecount } from '../simulation/recount.js';
import { cluster, configMap, delivery, deployment, localization, subscription } from '../testing/manifests.js';
import { alike, startScenario } from '../testing/scenario.js';

const web = (image = 'app:1') => deployment('web', { image, replicas: 2 });
const app = subscription('app', [web(), configMap('a')]);

/** Three replicas, and a fleet that has all it should. `writers` says which of them have written under a prefix since. */
async function withFleet(size = 12) {
  const scenario = await startScenario(alike(size), 3);
  const { world, admin } = scenario;
  const written = [0, 1, 2].map((at) => {
    const [{ connection }, keys] = [world.replica(at), []];
    const put = connection.put.bind(connection);
    connection.put = (key, ...rest) => (keys.push(key), put(key, ...rest));
    return keys;
  });
  await admin.apply(web(), configMap('a'), app);
  const division = () => JSON.parse(world.store.entries.get(DIVISION_KEY)?.value ?? 'null');
  const helpers = division().helpers.map((id) => [0, 1, 2].find((at) => world.replica(at).id === id));
  return {
    ...scenario,
    division,
    helpers,
    written,
    writers: (prefix) => [0, 1, 2].filter((at) => written[at].some((key) => key.startsWith(prefix))),
    inShare: (share) => [...world.agents.keys()].find((name) => shareOf(name, 2) === share),
    counts: async () => {
      const { readyClusters, readyReplicas } = await admin.status(app);
      const { observed } = world.replica().cache.get(recordKeyOf(web())).value;
      return [readyClusters, readyReplicas, observed.summary.clusters];
    },
  };
}

const fail = (agent) => {
  agent.verdictOn = ({ kind }) => (kind === 'Deployment' ? 'unhealthy' : 'healthy');
  agent.reconsider();
};

it('has each Delivery written by one helper, and the sum by the leader', async () => {
  const { world, admin, helpers, writers, counts } = await withFleet();
  expect(await admin.condition(app)).toBe('True');
  expect(await counts()).toEqual([12, 24, '12/12']);
  expect(helpers).not.toContain(world.leader);
  for (const name of [...world.agents.keys()].slice(1))
    expect(writers(`objects:Delivery.umbra.dev/shop/app.${name}`)).toEqual([helpers[shareOf(name, 2)]]);
  expect(writers('objects:Delivery')).not.toContain(world.leader);
  await checkRecount(world);
});

it('takes in one report with a few writes, by the helper that has its cluster', async () => {
  const { admin, agents, wait, helpers, written, writers, inShare, counts } = await withFleet();
  for (const keys of written) keys.length = 0;
  fail(agents[inShare(1)]);
  await wait(3);
  expect(await counts()).toEqual([11, 22, '11/12']);
  expect((await admin.status(app)).conditions.find(({ type }) => type === 'Ready').message).toContain(inShare(1));
  expect(writers('objects:Delivery')).toEqual([helpers[1]]);
  expect(written[helpers[0]].filter((key) => key.startsWith(SUMMARIES))).toEqual([expect.stringMatching(/answer$/)]);
});

it('leaves unparsed on the leader the reports of agents that are connected elsewhere', async () => {
  const { world, admin } = await withFleet();
  const { cache, presence } = world.replica(world.leader);
  await admin.apply(web('app:2'));
  const reports = [...cache.list('reports:Deployment.apps')];
  const others = reports.filter(({ key }) => !presence.tunnels.has(parseReportKey(key).clusterUid));
  expect(others.map(({ isParsed }) => isParsed)).toEqual(Array(8).fill(false));
});

it('writes only leases while the fleet is quiet', async () => {
  const { wait, written } = await withFleet();
  for (const keys of written) keys.length = 0;
  await wait(60);
  expect(new Set(written.flat().map((key) => key.replace(/^replicas\/.*/, 'lease')))).toEqual(
    new Set(['lease', 'system/leader']),
  );
});

it.each([
  ['a helper', ({ helpers }) => helpers[0]],
  ['the leader', ({ world }) => world.leader],
])('counts every cluster once after %s dies in the middle of an edit', async (_who, choose) => {
  const fleet = await withFleet();
  const { world, admin, agents, wait, division, inShare, counts } = fleet;
  const before = division().id;
  await admin.quickly.apply(web('app:2'));
  await wait(0.06);
  world.crash(choose(fleet));
  fail(agents[inShare(0)]);
  await wait(45);
  expect(await counts()).toEqual([11, 22, '11/12']);
  expect(division().helpers).toHaveLength(1);
  expect([...world.store.entries.keys()].filter((key) => key.includes(before))).toEqual([]);
});

it('goes on writing status while a replica crashes again and again', async () => {
  const { world, agents, wait, helpers, inShare, counts } = await withFleet();
  world.route = () => world.leader;
  for (let round = 0; round < 10; round++) {
    world.crash(helpers[0]);
    await world.clock.finish(world.startReplica(helpers[0]));
    await wait(3);
    if (round === 2) fail(agents[inShare(0)]);
  }
  expect(await counts()).toEqual([11, 22, '11/12']);
});

it('claims nothing of an edit while a helper has yet to count it', async () => {
  const { world, admin, wait, helpers, contents } = await withFleet();
  const { connection } = world.replica(helpers[0]);
  const put = connection.put.bind(connection);
  connection.put = (key, ...rest) =>
    key.startsWith(SUMMARIES) ? Promise.reject(new StoreUnavailable('full')) : put(key, ...rest);
  await admin.apply(web('app:2'));
  expect(new Set(contents(web()))).toEqual(new Set(['app:2']));
  expect([await admin.condition(app), (await admin.status(web())).observedGeneration]).toEqual(['Pending', 1]);

  await wait(60);
  expect(world.warnings.join()).toContain('is left out for a while');
  expect(world.warnings.length).toBeLessThan(200);
  expect([await admin.condition(app), (await admin.status(web())).observedGeneration]).toEqual(['True', 2]);
});

it('sums an object that is in another state in every cluster, over several pages and back to one', async () => {
  const { world, admin, counts } = await withFleet(120);
  const overrides = [...world.agents.keys()].map((name, at) =>
    localization(name, 'scale', web(), { spec: { replicas: at + 1 } }),
  );
  const pages = () => [...world.store.entries.keys()].filter((key) => /object\/\d+\/Deployment/.test(key)).length;
  await admin.apply(...overrides);
  expect([pages(), await counts()]).toEqual([4, [120, 7260, '120/120']]);
  await admin.delete(...overrides);
  expect([pages(), await counts()]).toEqual([2, [120, 240, '120/120']]);
});

it('leaves no Delivery or summary of a Cluster or a Subscription that is deleted', async () => {
  const { world, admin, wait, counts } = await withFleet();
  await admin.delete(cluster('c1'));
  expect([await admin.get(delivery('app', 'c1')), await counts()]).toEqual([undefined, [11, 22, '11/11']]);
  await admin.delete(app);
  await wait(20);
  const left = [...world.store.entries.keys()].filter((key) => /^(objects:Delivery|summaries:)/.test(key));
  expect(left.map((key) => key.replace(/^summaries:[^/]*/, '')).sort()).toEqual(['/0/answer', '/1/answer']);
});

it('is counted by the leader alone in a small fleet', async () => {
  const { world, admin, wait, division, counts } = await withFleet();
  world.divideFrom = 13;
  for (const at of [0, 1, 2]) {
    world.crash(at);
    await world.clock.finish(world.startReplica(at));
  }
  await wait(40);
  expect(division()).toBeNull();
  await world.join('c13');
  await admin.apply(web('app:2'));
  expect([division().helpers.length, await counts()]).toEqual([2, [13, 26, '13/13']]);
});
