import { keyOf, parseKey } from '@umbra/api';
import { describe, expect, it } from 'vitest';
import {
  claim,
  configMap,
  contentOf,
  delivery,
  deployment,
  globalization,
  grant,
  manifest,
  subscription,
} from '../testing/manifests.js';
import { alike, DEV_AND_PROD, startScenario } from '../testing/scenario.js';

const web = (image) => deployment('web', { image });
const [old, added] = [configMap('old'), configMap('added')];
const all = (spec = {}) => subscription('app', [{ kind: '*' }], spec);
const app = all();

/** Revision 2 has a bad image, drops a ConfigMap, and adds another and a claim. */
async function afterBadRelease() {
  const scenario = await startScenario();
  await scenario.admin.apply(web('v1'), old, app);
  await scenario.admin.quickly.delete(old);
  await scenario.admin.apply(web('bad'), added, claim('data'));
  return scenario;
}

describe('an undo', () => {
  it('says what it changes, brings back what was removed, and removes what was added, but for data', async () => {
    const { admin, contents, where } = await afterBadRelease();
    const said = await admin.act(app, 'undo', {}, true);
    expect(said.groups[0].changes.map(({ action, object }) => `${action} ${parseKey(object).name}`)).toEqual([
      'Remove added',
      'Create old',
      'Update web',
      'Keep data',
    ]);
    expect(contents(web())).toEqual(['bad', 'bad']);
    expect(await admin.act(app, 'undo')).toEqual(said);
    expect([contents(web()), where(old), where(added), where(claim('data'))]).toEqual([
      ['v1', 'v1'],
      ['dev', 'prod'],
      [],
      ['dev', 'prod'],
    ]);
    expect(contentOf(await admin.get(web()))).toBe('bad');
    expect([
      await admin.condition(app),
      await admin.condition(app, 'RolledBack'),
      await admin.condition(app, 'Stalled'),
    ]).toEqual(['RolledBack', 'True', 'True']);
    expect(await admin.status(app)).toMatchObject({ revision: 2, rolledBackTo: 1, rejectedRevisions: [2] });
    expect(await admin.status(delivery('app', 'prod'))).toMatchObject({ revision: 1, currentRevision: 1 });
  });

  it('holds through unrelated edits, a restart and the history limit, until a rejected change is edited', async () => {
    const { world, admin, contents, where } = await afterBadRelease();
    await admin.act(app, 'undo');
    await admin.patch(app, { spec: { revisionHistoryLimit: 1 } });
    world.crash(0);
    await world.startReplica(0);
    await world.join('late');
    for (const value of ['a', 'b', 'c']) await admin.apply(configMap('unrelated', value), web('bad'));
    expect([contents(web()), where(configMap('unrelated'))]).toEqual([['v1', 'v1', 'v1'], []]);
    await admin.apply(web('v2'));
    expect([contents(web()), where(old), where(added).length, await admin.condition(app)]).toEqual([
      ['v2', 'v2', 'v2'],
      [],
      3,
      'True',
    ]);
  });

  it('is ended by promote, but only with force', async () => {
    const { admin, contents, where } = await afterBadRelease();
    await admin.act(app, 'undo');
    await expect(admin.act(app, 'promote')).rejects.toThrow('--force');
    await admin.act(app, 'promote', { force: true });
    expect([contents(web()), where(old), await admin.condition(app)]).toEqual([['bad', 'bad'], [], 'True']);
  });

  it('takes back an edit that is not recorded yet, and later passes over what it rejected', async () => {
    const { admin, contents } = await afterBadRelease();
    await admin.act(app, 'undo');
    await admin.quickly.apply(web('worse'));
    expect((await admin.act(app, 'undo')).revision).toBe(1);
    expect(contents(web())).toEqual(['v1', 'v1']);
  });

  it('passes over a Revision that only changes an author, and leaves what runs if its author has no rights', async () => {
    const { admin, tenant, contents } = await startScenario();
    await admin.apply(grant('tenant', {}), web('v1'), app);
    await tenant.apply(web('v2'));
    await admin.delete(grant('tenant', {}));
    expect((await admin.act(web(), 'chown')).groups).toEqual([]);
    expect((await admin.act(app, 'undo', {}, true)).revision).toBe(1);
    await admin.act(app, 'undo', { toRevision: 2 });
    expect(contents(web())).toEqual(['v2', 'v2']);
  });

  it('is not ended in a cluster by someone with no rights there', async () => {
    const { admin, tenant, contents } = await startScenario();
    await admin.apply(grant('tenant', { env: 'dev' }), web('good'), configMap('old', 'good'), app);
    await admin.apply(web('bad'), configMap('old', 'bad'));
    await admin.act(app, 'undo');
    await tenant.apply(web('mine'));
    expect([web(), old].map(contents)).toEqual([
      ['good', 'good'],
      ['good', 'good'],
    ]);
    await tenant.apply(configMap('old', 'mine'));
    expect([web(), old].map(contents)).toEqual([
      ['mine', 'good'],
      ['mine', 'good'],
    ]);
  });

  it('removes nothing more once it has been ended, though no leader has placed that', async () => {
    const { world, admin, agents, wait } = await startScenario(DEV_AND_PROD, 2);
    await admin.apply(old, app);
    await admin.apply(added);
    agents.prod.stop();
    await admin.act(app, 'undo');
    world.crash(world.leader);
    await admin.quickly.act(app, 'promote', { force: true });
    agents.prod.start();
    await wait(20);
    expect(agents.prod.writes).not.toContain(`delete ${keyOf(added)}`);
  });

  it('takes an override back', async () => {
    const { admin, contents } = await startScenario();
    await admin.apply(old, app);
    await admin.apply(globalization('patch', old, { data: { value: 'patched' } }));
    await admin.act(app, 'undo');
    expect(contents(old)).toEqual(['one', 'one']);
    await admin.delete(globalization('patch', old, {}));
    expect(await admin.condition(app)).toBe('True');
  });

  it.each([
    [{ toRevision: 2 }, 'only goes back'],
    [{ toRevision: 9 }, 'no Revision 9'],
    [{ toRevision: '1' }, 'must be a whole number'],
    [{ to: 1 }, 'unknown field "to"'],
  ])('refuses %j', async (options, message) => {
    const { admin } = await afterBadRelease();
    await expect(admin.act(app, 'undo', options)).rejects.toThrow(message);
  });

  it('needs the right to each change, in every cluster, with the check against escalation', async () => {
    const { admin, tenant } = await startScenario();
    const role = (verb) =>
      manifest('rbac.authorization.k8s.io/v1', 'Role', 'r', {
        rules: [{ apiGroups: [''], resources: ['pods'], verbs: [verb] }],
      });
    await admin.apply(grant('tenant', { env: 'dev' }, { role: 'admin' }), role('impersonate'), app);
    await admin.apply(role('get'));
    await expect(tenant.act(app, 'undo')).rejects.toThrow('in prod');
    await admin.apply(grant('tenant', {}, { role: 'admin' }));
    await expect(tenant.act(app, 'undo')).rejects.toThrow('impersonate');
  });
});

describe('an undo under a rollout', () => {
  const rollout = { waves: [{ count: 1 }, { count: 1 }], soakSeconds: 60 };

  it('goes at once, but never forward, nor past a wave that the Revision has not reached', async () => {
    const { admin, contents, wait } = await startScenario(alike(3));
    await admin.apply(web('v1'), all({ rollout }));
    await wait(130);
    await admin.apply(web('v2'));
    await admin.apply(web('v3'));
    await wait(60);
    expect(contents(web())).toEqual(['v3', 'v3', 'v1']);
    await admin.act(app, 'undo');
    await wait(200);
    expect(contents(web())).toEqual(['v2', 'v1', 'v1']);
    await admin.act(app, 'promote', { force: true });
    expect(contents(web())).toEqual(['v3', 'v1', 'v1']);
    await wait(130);
    expect([contents(web()), await admin.condition(app)]).toEqual([['v3', 'v3', 'v3'], 'True']);
  });
});
