import { ABSENT } from '@umbra/store';
import { describe, expect, it } from 'vitest';
import {
  cluster,
  configMap,
  deployment,
  globalization,
  labelled,
  subscription,
  withLabels,
} from '../testing/manifests.js';
import { DEV_AND_PROD, startScenario } from '../testing/scenario.js';

const settings = (value?) => configMap('settings', value);
const app = subscription('app', [settings()]);
const KEY = 'ConfigMap/shop/settings';
const UPDATE = [{ key: KEY, change: 'Update' }];

/** Both clusters have the value `lost`. At the revision `before`, they had `kept`. */
async function edited(replicas = 1) {
  const scenario = await startScenario(DEV_AND_PROD, replicas);
  const { world, admin } = scenario;
  await admin.apply(settings('kept'), app);
  const before = world.store.revision;
  await admin.apply(settings('lost'));
  return {
    ...scenario,
    before,
    holding: () => [...world.agents].flatMap(([name, agent]) => (agent.hold ? name : [])),
    notices: () => world.warnings.filter((line) => line.includes('the store has gone back in time')).length,
  };
}

function writePast(store, revision) {
  while (store.revision <= revision) store.commit(`filler/${store.revision}`, '{}', ABSENT);
}

describe.each([1, 3])('with %i replicas', (replicas) => {
  it('holds every agent when the store goes back in time, says so, and goes on once that is accepted', async () => {
    const { world, admin, before, contents, holding, notices, wait } = await edited(replicas);
    world.store.goBackTo(before);
    await wait(60);
    expect(contents(settings())).toEqual(['lost', 'lost']);
    expect(notices()).toBe(replicas);
    expect(await admin.condition(cluster('prod'))).toBe('HubNotAccepted');
    expect(await admin.get(settings())).toMatchObject({ data: { value: 'kept' } });

    expect(await world.acceptRestore()).toEqual({ dev: UPDATE, prod: UPDATE });
    await wait(10);
    expect([holding(), contents(settings())]).toEqual([[], ['kept', 'kept']]);
    await admin.apply(settings('next'));
    expect(contents(settings())).toEqual(['next', 'next']);
    expect(await admin.condition(app)).toBe('True');
  });

  it('holds though the store has since been written past the revision that the hub had seen', async () => {
    const { world, before, contents, holding, wait } = await edited(replicas);
    const seen = world.store.revision;
    world.store.goBackTo(before);
    writePast(world.store, seen + 100);
    await wait(60);
    expect([holding(), contents(settings())]).toEqual([
      ['dev', 'prod'],
      ['lost', 'lost'],
    ]);
  });

  it('holds for no lost connection, restart or failover that loses nothing', async () => {
    const { world, admin, agents, contents, holding, notices, wait } = await edited(replicas);
    agents.dev.disconnect();
    expect(world.store.goBackTo(world.store.revision)).toEqual([]);
    const { leader } = world;
    world.crash(leader);
    await world.startReplica(leader);
    await wait(20);
    await admin.apply(settings('next'));
    expect([holding(), notices(), contents(settings())]).toEqual([[], 0, ['next', 'next']]);
  });

  it('starts its controllers anew, so that they write again what they had written in the lost history', async () => {
    const { world, admin, wait } = await edited(replicas);
    const findWarning = () => world.store.changes.find(({ value }) => /involvedObject.*OverrideFailed/.test(value));
    await admin.apply(globalization('broken', settings(), [{ op: 'remove', path: '/data/absent' }]));
    world.store.goBackTo(findWarning().revision - 1);
    await wait(30);
    expect(findWarning()).toBeDefined();
  });

  it('deletes nothing that the store has forgotten, and finishes a removal that it has brought back', async () => {
    const { world, admin, agents, where, wait } = await startScenario(DEV_AND_PROD, replicas);
    const [old, added] = [deployment('old'), deployment('added')].map((each) => labelled(each, { app: 'shop' }));
    await admin.apply(old, subscription('app', [withLabels({ app: 'shop' })]));
    await admin.quickly.delete(old);
    const deleted = world.store.revision;
    await admin.apply(added);
    await wait(10);
    const writes = [...agents.prod.writes];
    world.store.goBackTo(deleted);
    await wait(60);
    expect((await world.acceptRestore()).prod).toEqual([{ key: 'Deployment.apps/shop/added', change: 'Orphan' }]);
    await wait(60);
    expect([where(old), where(added), agents.prod.writes]).toEqual([[], ['dev', 'prod'], writes]);
    expect(agents.prod.orderFor(old)).toBeUndefined();
  });
});

it('repairs no drift and sends no edit during a hold, and lets one cluster go on without the other', async () => {
  const { world, admin, agents, before, contents, wait } = await edited();
  world.store.goBackTo(before);
  await wait(10);
  agents.prod.lose(settings());
  await admin.apply(settings('mended'));
  expect(contents(settings())).toEqual(['lost', undefined]);
  await world.acceptRestore(['dev']);
  await wait(10);
  expect(contents(settings())).toEqual(['mended', undefined]);
});

it('holds an agent that was offline, though every replica has restarted since', async () => {
  const { world, agents, before, contents, wait } = await edited();
  agents.prod.stop();
  world.store.goBackTo(before);
  await wait(10);
  expect(await world.acceptRestore()).toEqual({ dev: UPDATE });
  world.crash(0);
  await world.startReplica(0);
  agents.prod.start();
  await wait(10);
  expect(contents(settings())).toEqual(['kept', 'lost']);
  expect(await world.acceptRestore()).toEqual({ prod: UPDATE });
});

it('holds again when a second rollback loses the acceptance of the first', async () => {
  const { world, admin, before, contents, wait } = await edited(2);
  world.store.goBackTo(before);
  await wait(20);
  const held = world.store.revision;
  await world.acceptRestore();
  await admin.apply(settings('second'));
  for (const revision of [held, before]) {
    world.store.goBackTo(revision);
    await wait(20);
    expect(contents(settings())).toEqual(['second', 'second']);
  }
  expect(await world.acceptRestore()).toEqual({ dev: UPDATE, prod: UPDATE });
  await wait(10);
  expect(contents(settings())).toEqual(['kept', 'kept']);
});

it('does not show the differences of an earlier hold that a rollback has brought back', async () => {
  const { world, admin, agents, before, wait } = await edited();
  world.store.goBackTo(before);
  await wait(10);
  const held = world.store.revision;
  await world.acceptRestore();
  await wait(10);
  // The agent reports its new hold, but has yet to work out what differs.
  const send = agents.prod.send.bind(agents.prod);
  agents.prod.send = (message) => message.type === 'differences' || send(message);
  world.store.goBackTo(held);
  await wait(10);
  await expect(admin.view(cluster('prod'), 'differences')).rejects.toThrow('has sent no differences');
});

it('holds the agents of a replica that never saw the lost writes', async () => {
  const { world, admin, holding, notices, wait } = await edited(2);
  const before = world.store.revision;
  world.replica(1).connection.lagsUntil = Date.now() + 1000;
  await admin.quickly.apply(settings('unseen'));
  world.store.goBackTo(before);
  await wait(20);
  expect([holding(), notices()]).toEqual([['dev', 'prod'], 2]);
  expect(world.warnings.join()).toContain('another replica');
});

it('needs no second acceptance for a replica that notices late, and takes none of its writes meanwhile', async () => {
  const { world, admin, before, contents, holding, notices, wait } = await edited(3);
  world.replica(2).connection.lagsUntil = Date.now() + 60_000;
  world.store.goBackTo(before);
  await wait(20);
  await world.acceptRestore();
  await expect(world.clock.finish(world.caller('admin', 2).apply(settings('stale')))).rejects.toMatchObject({
    code: 503,
  });
  expect(notices()).toBe(2);
  await wait(60);
  await admin.apply(settings('next'));
  expect([holding(), notices(), contents(settings())]).toEqual([[], 3, ['next', 'next']]);
});

it('holds by the revision alone if the store went back while the hub was down, even once that has caught up', async () => {
  const { world, admin, agents, before, contents, notices, wait } = await edited();
  await admin.apply(settings('lost too'));
  const seen = world.store.revision;
  world.crash(0);
  world.store.goBackTo(before);
  await world.startReplica(0);
  await wait(10);
  writePast(world.store, seen);
  agents.prod.disconnect();
  await wait(10);
  expect([notices(), contents(settings())]).toEqual([0, ['lost too', 'lost too']]);
  expect(await world.acceptRestore()).toEqual({ dev: UPDATE, prod: UPDATE });
});
