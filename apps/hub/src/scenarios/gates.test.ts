import { conditionOf } from '@umbra/interpreter';
import { describe, expect, it } from 'vitest';
import {
  cluster,
  configMap,
  contentOf,
  delivery,
  deployment,
  grant,
  job,
  revision,
  secret,
  subscription,
  toClusters,
} from '../testing/manifests.js';
import { DEV_AND_PROD, startScenario } from '../testing/scenario.js';

const web = (image) => deployment('web', { image });
const dev = { name: 'dev', clusterSelector: { matchLabels: { env: 'dev' } } };
const prod = { name: 'prod', clusterSelector: { matchLabels: { env: 'prod' } } };
const app = subscription('app', []);
const smoke = job('smoke');
const fleet = (devs, prods) =>
  Object.fromEntries([
    ...Array.from({ length: devs }, (_, at) => [`dev${at + 1}`, { env: 'dev' }]),
    ...Array.from({ length: prods }, (_, at) => [`prod${at + 1}`, { env: 'prod' }]),
  ]);

/** Every cluster runs v1, which came before the rollout did. */
async function running(rollout, clusters = DEV_AND_PROD) {
  const scenario = await startScenario(clusters);
  const { admin } = scenario;
  await admin.apply(web('v1'), smoke, subscription('app', [web()]));
  await admin.apply(subscription('app', [web()], { rollout }));
  return {
    ...scenario,
    images: () => scenario.contents(web()).join(' '),
    waves: async () =>
      (await admin.status(app)).waves.map(({ name, revision, state }) => `${name} ${revision} ${state}`),
    rolledOut: () => admin.condition(app, 'RolledOut'),
    spoil: (name, image, verdict = 'unhealthy') => {
      scenario.agents[name].verdictOn = (object) => (contentOf(object) === image ? verdict : 'healthy');
    },
  };
}

describe('a wave with manual approval', () => {
  const rollout = { waves: [dev, { ...prod, approval: 'Manual' }], soakSeconds: 60 };

  it('waits, says for what, and takes a Revision that has passed while a newer one is in dev', async () => {
    const { admin, images, waves, wait, rolledOut } = await running(rollout);
    expect(await rolledOut()).toBe('True');
    await admin.apply(web('v2'));
    await wait(600);
    expect([images(), await rolledOut()]).toEqual(['v2 v1', 'WaitingForApproval']);
    expect((await admin.status(app)).waves[1].next.message).toContain('promote app -n shop --wave prod --revision 2');
    await admin.apply(web('v3'));
    const { revision: promoted, groups } = await admin.act(app, 'promote', { wave: 'prod' });
    expect([promoted, groups.map(({ clusters }) => clusters)]).toEqual([2, [['prod']]]);
    expect([images(), await waves()]).toEqual(['v3 v2', ['dev 3 Soaking', 'prod 2 Passed']]);
    expect((await admin.status(revision('app', 2))).promotions).toMatchObject([{ user: 'admin', wave: 'prod' }]);
  });

  it('holds the very first Revision too, and one that went everywhere before the wave was added', async () => {
    const { admin, contents, wait } = await startScenario();
    await admin.apply(
      web('v1'),
      subscription('app', [web()], { ...toClusters({ env: 'dev' }), rollout: { waves: [dev] } }),
    );
    await admin.apply(subscription('app', [web()], { rollout }));
    await wait(600);
    expect(contents(web())).toEqual(['v1', undefined]);
    await admin.act(app, 'promote', { wave: 'prod' });
    expect(contents(web())).toEqual(['v1', 'v1']);
  });

  it('refuses what has not passed, unless by force, and never goes back', async () => {
    const { admin, images } = await running(rollout);
    await admin.apply(web('v2'));
    await expect(admin.act(app, 'promote', { wave: 'prod', revision: 2 })).rejects.toThrow('has not passed wave dev');
    await expect(admin.act(app, 'promote', { wave: 'live' })).rejects.toThrow('it has dev');
    await expect(admin.act(app, 'promote', { wave: 'prod', revision: 9 })).rejects.toThrow('no Revision 9');
    expect((await admin.act(app, 'promote', { wave: 'prod' })).message).toContain('already in wave prod');
    await admin.act(app, 'promote', { wave: 'prod', force: true });
    expect(images()).toBe('v2 v2');
    await expect(admin.act(app, 'promote', { wave: 'prod', revision: 1 })).rejects.toThrow('only goes forward');
  });

  it("is approved only by someone with rights in its clusters, who then vouches for a developer's change", async () => {
    const { admin, tenant, images, wait } = await running(rollout);
    await admin.apply(grant('tenant', { env: 'dev' }));
    await tenant.apply(web('v2'));
    await wait(60);
    await expect(tenant.act(app, 'promote', { wave: 'prod' })).rejects.toThrow('in prod');
    await admin.act(app, 'promote', { wave: 'prod' });
    expect(images()).toBe('v2 v2');
  });

  it('does not vouch in later waves', async () => {
    const { admin, tenant, images } = await running({ waves: [{ ...dev, approval: 'Manual' }, prod] });
    await admin.apply(grant('tenant', { env: 'dev' }));
    await tenant.apply(web('v2'));
    await admin.act(app, 'promote', { wave: 'dev' });
    expect([images(), await admin.condition(delivery('app', 'prod'))]).toEqual(['v2 v1', 'Forbidden']);
  });
});

describe('failures', () => {
  const waves = [dev, prod];

  it('halt a wave at its deadline, until the cluster recovers', async () => {
    const { admin, agents, images, spoil, wait, rolledOut } = await running({ waves, progressDeadlineSeconds: 100 });
    spoil('dev', 'v2');
    await admin.apply(web('v2'));
    await wait(80);
    expect(await rolledOut()).toBe('Updating');
    await wait(20);
    expect([await rolledOut(), await admin.condition(app), await admin.condition(app, 'Stalled')]).toEqual([
      'Halted',
      'RolloutHalted',
      'True',
    ]);
    spoil('dev', 'none');
    agents.dev.reconsider();
    await wait(10);
    expect([images(), await rolledOut()]).toEqual(['v2 v2', 'True']);
  });

  it.each([
    ['25%', ['dev1'], 'v2'],
    ['49%', ['dev1', 'dev2'], 'v1'],
    [2, ['dev1', 'dev2'], 'v2'],
    ['100%', ['dev1', 'dev2', 'dev3', 'dev4'], 'v1'],
  ])('with maxFailures %s, in %j, leave prod at %s', async (maxFailures, broken, image) => {
    const { admin, contents, spoil, wait } = await running({ waves, maxFailures }, fleet(4, 1));
    for (const name of broken) spoil(name, 'v2', 'refused');
    await admin.apply(web('v2'));
    await wait(60);
    expect([contents(web())[4], (await admin.status(app)).waves[0].failed]).toEqual([image, broken]);
  });
});

describe('onFailure: Undo', () => {
  const rollout = { waves: [dev, prod], onFailure: 'Undo', progressDeadlineSeconds: 60, soakSeconds: 30 };

  it('takes a bad Revision out of dev, with what it added, and holds until that is edited', async () => {
    const { admin, images, spoil, wait, where, waves } = await running(rollout);
    const extra = configMap('extra');
    spoil('dev', 'bad');
    await admin.apply(extra, deployment('web', { image: 'bad', uses: [extra] }));
    expect(images()).toBe('bad v1');
    await wait(70);
    expect([images(), where(extra), await waves()]).toEqual(['v1 v1', [], ['dev 1 Undone', 'prod 1 Passed']]);
    expect(conditionOf(await admin.get(app), 'RolledBack').message).toContain(
      'failed in wave dev: dev: not healthy within 60s',
    );
    await admin.apply(configMap('other'), subscription('app', [web(), configMap('other')], { rollout }));
    expect([images(), (await admin.status(app)).rejectedRevisions]).toEqual(['v1 v1', [2, 3]]);
    await admin.apply(web('v3'));
    await wait(100);
    expect([images(), await admin.condition(app)]).toEqual(['v3 v3', 'True']);
  });

  it('returns each cluster to the last Revision that it was healthy on', async () => {
    const manual = { ...rollout, waves: [dev, { ...prod, approval: 'Manual' }] };
    const { admin, images, spoil, wait } = await running(manual);
    spoil('prod', 'v3');
    for (const image of ['v2', 'v3']) await admin.apply(web(image)).then(() => wait(40));
    await admin.act(app, 'promote', { wave: 'prod' });
    await wait(70);
    expect(images()).toBe('v2 v1');
    await admin.act(app, 'promote', { wave: 'prod' });
    expect(images()).toBe('v2 v2');
  });

  it('leaves a newer Revision in dev when an older one fails in prod', async () => {
    const { admin, images, spoil, wait } = await running({ ...rollout, waves: [dev, { ...prod, approval: 'Manual' }] });
    spoil('prod', 'v2');
    await admin.apply(web('v2')).then(() => wait(40));
    await admin.apply(web('v3'));
    await admin.act(app, 'promote', { wave: 'prod', revision: 2 });
    await wait(70);
    expect([images(), (await admin.status(app)).rejectedRevisions]).toEqual(['v3 v1', [2]]);
  });

  it('also guards the last wave for its soak', async () => {
    const { admin, agents, images, spoil, wait } = await running(rollout);
    await admin.apply(web('v2')).then(() => wait(35));
    expect(images()).toBe('v2 v2');
    spoil('prod', 'v2');
    agents.prod.reconsider();
    await wait(70);
    expect(images()).toBe('v1 v1');
  });

  it('halts where there is nothing to return to', async () => {
    const { admin, agents, contents, wait } = await startScenario();
    agents.dev.verdictOn = () => 'unhealthy';
    await admin.apply(web('v1'), subscription('app', [web()], { rollout }));
    await wait(100);
    expect([contents(web()), await admin.condition(app, 'RolledOut')]).toEqual([['v1', undefined], 'Halted']);
  });

  it('is overruled by force, and the Revision then passes every wave again', async () => {
    const { admin, images, spoil, wait } = await running(rollout);
    spoil('dev', 'v2');
    await admin.apply(web('v2')).then(() => wait(70));
    spoil('dev', 'none');
    await expect(admin.act(app, 'promote')).rejects.toThrow('--force');
    await admin.act(app, 'promote', { force: true });
    expect(images()).toBe('v2 v1');
    await wait(70);
    expect([images(), await admin.condition(app)]).toEqual(['v2 v2', 'True']);
  });
});

describe('a pipeline that looks at once', () => {
  const gates = { waves: [dev, prod], progressDeadlineSeconds: 60 };
  const mend = (admin) => admin.quickly.apply(web('v3'));

  it.each([
    ['an edit after an automatic undo', { ...gates, onFailure: 'Undo' }, mend],
    ['force after one', { ...gates, onFailure: 'Undo' }, (admin) => admin.quickly.act(app, 'promote', { force: true })],
    ['an edit after a halt', gates, mend],
    ["an edit after a person's undo, with no rollout", undefined, mend],
  ])('never takes the failure before it for that of %s', async (_what, rollout, goOn) => {
    const { admin, spoil, wait } = await running(rollout);
    spoil('dev', 'bad');
    await admin.apply(web('bad'));
    await (rollout ? wait(70) : admin.act(app, 'undo', {}));
    expect(await admin.condition(app, 'Stalled')).toBe('True');
    await goOn(admin);
    for (let ms = 0; ms < 4000; ms += 10) {
      expect(await admin.condition(app, 'Stalled'), `after ${ms} ms`).toBeUndefined();
      expect(['Undone', 'Halted'], `after ${ms} ms`).not.toContain(await admin.condition(app, 'RolledOut'));
      await wait(0.01);
    }
  });
});

describe('a cluster that is away', () => {
  const absences = [
    ['offline', ({ agents }, away) => (away ? agents.dev1.stop() : agents.dev1.start())],
    ['frozen', ({ admin }, frozen) => admin.patch(cluster('dev1'), { spec: { frozen } })],
    ['frozen by its operator', ({ agents }, frozen) => agents.dev1.freeze(frozen)],
  ];

  it.each(absences)('%s is skipped and named, and catches up', async (_how, setAway) => {
    const scenario = await running(
      { waves: [dev, prod], unreachable: 'Skip', progressDeadlineSeconds: 5 },
      fleet(2, 1),
    );
    const { admin, images, wait } = scenario;
    await setAway(scenario, true);
    await wait(10);
    await admin.apply(web('v2'));
    expect([images(), (await admin.status(app)).waves[0].skipped]).toEqual(['v1 v2 v2', ['dev1']]);
    await setAway(scenario, false);
    await wait(10);
    expect([images(), (await admin.status(app)).waves[0].skipped]).toEqual(['v2 v2 v2', undefined]);
  });

  it.each(absences)('%s is waited for by default, and never fails', async (_how, setAway) => {
    const scenario = await running({ waves: [dev, prod], progressDeadlineSeconds: 5, onFailure: 'Undo' }, fleet(2, 1));
    await setAway(scenario, true);
    await scenario.wait(10);
    await scenario.admin.apply(web('v2'));
    await scenario.wait(100);
    expect([scenario.images(), await scenario.rolledOut()]).toEqual(['v1 v2 v1', 'WaitingForClusters']);
  });

  it('passes nothing when no other answers', async () => {
    const { admin, agents, images, wait } = await running({ waves: [dev, prod], unreachable: 'Skip' });
    agents.dev.stop();
    await admin.apply(web('v2')).then(() => wait(100));
    expect(images()).toBe('v1 v1');
  });
});

describe('maxConcurrent', () => {
  it('updates a share of a wave at a time, and those that an earlier Revision left unwell first', async () => {
    const { admin, agents, images, spoil, wait } = await running(
      { waves: [{ ...prod, maxConcurrent: '30%' }] },
      fleet(0, 5),
    );
    for (const name of ['prod2', 'prod3']) agents[name].verdictOn = () => 'unhealthy';
    await admin.apply(web('v2'));
    expect(images()).toBe('v2 v2 v2 v1 v1');
    await admin.apply(web('v3'));
    expect(images()).toBe('v2 v3 v3 v1 v1');
    spoil('prod2', 'none');
    agents.prod2.reconsider();
    await wait(10);
    expect(images()).toBe('v3 v3 v3 v3 v3');
  });
});

describe('windows', () => {
  const windows = [{ schedule: '0 9 * * *', duration: '1h', timeZone: 'Europe/Berlin' }];
  const until = ({ wait }, time) => wait((Date.parse(time) - Date.now()) / 1000);

  it('open by the clock of their time zone, across the change to summer time', async () => {
    const scenario = await running({ waves: [dev, { ...prod, windows }] });
    const { admin, images, world } = scenario;
    const opens = async () => (await admin.status(app)).waves[1].next.until;
    world.clock.skipTo('2030-03-30T07:58:00Z');
    await admin.apply(web('v2'));
    expect([images(), await opens()]).toEqual(['v2 v1', '2030-03-30T08:00:00Z']);
    await until(scenario, '2030-03-30T08:00:05Z');
    expect(images()).toBe('v2 v2');
    world.clock.skipTo('2030-03-31T06:58:00Z');
    await admin.apply(web('v3'));
    expect([images(), await opens()]).toEqual(['v3 v2', '2030-03-31T07:00:00Z']);
    await until(scenario, '2030-03-31T07:00:05Z');
    expect(images()).toBe('v3 v3');
  });

  it.each([
    ['is skipped in spring', '2030-03-31T00:20:00Z', '2030-03-31T01:00:00Z'],
    ['comes twice in autumn', '2030-10-27T00:20:00Z', '2030-10-27T00:30:00Z'],
    ['has come once in autumn', '2030-10-27T01:20:00Z', '2030-10-28T01:30:00Z'],
  ])('open once on a night when their hour %s', async (_how, now, opens) => {
    const nightly = [{ schedule: '30 2 * * *', duration: '20m', timeZone: 'Europe/Berlin' }];
    const scenario = await running({ waves: [dev, { ...prod, windows: nightly }] });
    const { admin, images, world, wait } = scenario;
    world.clock.skipTo(now);
    await admin.apply(web('v2'));
    expect([images(), (await admin.status(app)).waves[1].next?.until]).toEqual(['v2 v1', opens]);
    world.clock.skipTo(opens);
    await admin.apply(web('v3'));
    await wait(10);
    expect(images()).toBe('v3 v3');
  });

  it('start no further cluster once they have closed', async () => {
    const brief = [{ schedule: '5 0 * * *', duration: '1m' }];
    const scenario = await running({ waves: [{ ...prod, windows: brief, maxConcurrent: 1 }] }, fleet(0, 2));
    const { admin, agents, images, spoil, rolledOut, wait } = scenario;
    spoil('prod1', 'v2');
    await admin.apply(web('v2'));
    await until(scenario, '2030-01-01T00:07:00Z');
    spoil('prod1', 'none');
    agents.prod1.reconsider();
    await wait(10);
    expect([images(), await rolledOut()]).toEqual(['v2 v1', 'WaitingForWindow']);
    await admin.act(app, 'promote', { wave: 'prod', force: true });
    expect(images()).toBe('v2 v2');
  });
});

describe('a check', () => {
  const rollout = { waves: [{ ...dev, check: { job: 'smoke' } }, prod] };
  const runs = (agent) => agent.writes.filter((write) => write.startsWith('create Job'));
  const jobs = (agent) => [...agent.objects.keys()].filter((key) => key.startsWith('Job'));

  it('runs once for each Revision, in its own wave only, and holds the next until it completes', async () => {
    const { world, admin, agents, images, wait, rolledOut } = await running(rollout);
    agents.dev.verdictOn = ({ kind }) => (kind === 'Job' ? 'unhealthy' : 'healthy');
    await admin.apply(web('v2'));
    expect([images(), await rolledOut()]).toEqual(['v2 v1', 'Checking']);
    world.crash(0);
    await world.startReplica(0);
    await wait(30);
    agents.dev.verdictOn = () => 'healthy';
    agents.dev.reconsider();
    await wait(10);
    expect([images(), await admin.condition(app), (await admin.status(app)).objects]).toEqual(['v2 v2', 'True', 1]);
    expect(runs(agents.dev)).toEqual([
      expect.stringMatching(/smoke-r2-\w{6}$/),
      expect.stringMatching(/smoke-r3-\w{6}$/),
    ]);
    expect([jobs(agents.dev).length, runs(agents.prod)]).toEqual([1, []]);
    await admin.delete(app);
    expect([jobs(agents.dev), await admin.get(app)]).toEqual([[], undefined]);
  });

  it('is not said to be in a cluster under its own name', async () => {
    const { admin } = await running({ waves: [{ ...dev, check: { job: 'smoke' } }, prod] });
    expect(await admin.why(smoke, 'prod')).toMatch(/^ForCheck: /);
  });

  it('that fails has the Revision undone', async () => {
    const { admin, agents, images, wait } = await running({ ...rollout, onFailure: 'Undo' });
    agents.dev.verdictOn = ({ kind }) => (kind === 'Job' ? 'failed' : 'healthy');
    await admin.apply(web('v2')).then(() => wait(40));
    expect([images(), (await admin.status(app)).waves[0].message]).toEqual([
      'v1 v1',
      expect.stringContaining('smoke-r3'),
    ]);
  });

  it('is selected by no feed, and what only it needs goes to its wave alone', async () => {
    const { admin, where } = await startScenario();
    const login = secret('login');
    await admin.apply(login, job('smoke', { uses: [login] }), web('v1'));
    const feeds = [web(), { apiVersion: 'batch/v1', kind: 'Job' }];
    await admin.apply(subscription('app', feeds, { rollout }));
    expect([where(web()), where(smoke), where(login), await admin.condition(app)]).toEqual([
      ['dev', 'prod'],
      [],
      ['dev'],
      'True',
    ]);
  });

  it('must name a Job when it is written, and halts its wave if that goes', async () => {
    const { admin, images, rolledOut } = await running(rollout);
    await expect(
      admin.apply(subscription('app', [web()], { rollout: { waves: [{ check: { job: 'smoek' } }] } })),
    ).rejects.toThrow('no Job shop/smoek');
    await admin.delete(smoke);
    await admin.apply(web('v2'));
    expect([images(), await rolledOut(), await admin.condition(app)]).toEqual(['v1 v1', 'Halted', 'FeedNotFound']);
  });
});

it('records an Event for each step', async () => {
  const rollout = { waves: [dev, { ...prod, approval: 'Manual' }], onFailure: 'Undo' };
  const { world, admin, spoil, wait } = await running(rollout);
  await admin.apply(web('v2'));
  spoil('dev', 'bad', 'refused');
  await admin.apply(web('bad')).then(() => wait(40));
  expect(world.events().map(({ reason, message }) => `${reason} ${message}`)).toEqual(
    expect.arrayContaining([
      'WaveStarted Wave dev: Revision 2 has entered.',
      'WavePassed Wave dev: Revision 2 has passed.',
      expect.stringMatching(/^WaitingForApproval Wave prod: Revision 2/),
      expect.stringMatching(/^RolloutUndone Wave dev: Revision 3 was undone/),
    ]),
  );
});

it.each([
  [{ waves: [{ windows: [{ schedule: '0 9 * *', duration: '1h' }] }] }, 'five cron fields'],
  [{ waves: [{ windows: [{ schedule: '0 0 9 * * *', duration: '1h' }] }] }, 'five cron fields'],
  [{ waves: [{ windows: [{ schedule: '0 9 31 2 *', duration: '1h' }] }] }, 'never comes'],
  [{ waves: [{ windows: [{ schedule: '0 9 * * *', duration: '1h', timeZone: 'Mars/Olympus' }] }] }, 'IANA time zone'],
  [{ waves: [{ windows: [{ schedule: '0 9 * * *', duration: '1 day' }] }] }, 'a minute or more'],
  [{ waves: [dev, dev] }, 'another wave'],
  [{ waves: [{ name: '$(id)' }] }, 'lower-case letters'],
  [{ waves: [{ maxConcurrent: '0%' }] }, 'at least 1'],
  [{ waves: [dev], maxFailures: 'some' }, 'a share such as'],
  [{ waves: [{ count: 1, percent: 5 }] }, 'not both'],
])('refuses the rollout %j', async (rollout, why) => {
  const { admin } = await startScenario({});
  await expect(admin.apply(subscription('app', [web()], { rollout }))).rejects.toThrow(why);
});
