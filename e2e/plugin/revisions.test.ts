import { symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { auditEvents } from '../access/wire.js';
import {
  applyAll,
  builtProgram,
  claim,
  conditionOf,
  configMap,
  deployment,
  feedOf,
  find,
  grant,
  logIn,
  manifest,
  namespace,
  reaches,
  startFleet,
  startHub,
  startPostgres,
  subscription,
  tool,
  until,
} from '../harness/index.js';

// The tests run side by side, each in a namespace of its own. The clusters have no nodes, so a Deployment is healthy
// there only with no replicas.

let store, fleet, hub, follower, dev, prod;

beforeAll(async () => {
  store = await startPostgres();
  fleet = await startFleet({ store: store.url, clusters: { dev: { env: 'dev' }, prod: { env: 'prod' } } });
  ({
    hub,
    clusters: [dev, prod],
  } = fleet);
  follower = await startHub({
    store: store.url,
    flags: ['--encryption-key-file', join(hub.dataDir, 'encryption.key')],
  });
});
afterAll(async () => {
  for (const running of [follower, fleet, store]) await running?.stop();
});

const IN_DEV = { clusterSelector: { matchLabels: { env: 'dev' } } };
const DEV_FIRST = { rollout: { waves: [IN_DEV] } };
const CONFIG_MAPS = { apiVersion: 'v1', kind: 'ConfigMap' };

const idle = (path, options = {}) => deployment(path, { replicas: 0, ...options });
const secret = (path, password) => manifest('v1', 'Secret', path, { stringData: { password } });
const service = (path) => manifest('v1', 'Service', path, { spec: { ports: [{ port: 80 }] } });
const override = (kind, path, object, patch, spec = {}) =>
  manifest('apps.clusternet.io/v1alpha1', kind, path, {
    spec: { feed: feedOf(object), overrides: [{ type: 'MergePatch', value: JSON.stringify(patch) }], ...spec },
  });

const keysOf = (object) => Promise.all([dev, prod].map(async (cluster) => (await find(cluster, object))?.data.key));
const uidsOf = (object) => Promise.all([dev, prod].map(async (each) => (await find(each, object))?.metadata.uid));
const recorded = (app, number) =>
  until(`Revision ${number}`, async () => (await hub.client.revisions(app)).items.at(-1)?.spec.revision === number);

/** Sends the objects from a new namespace, and waits until they are Revision 1 and Ready. */
async function deliver(name, objects, { feeds = objects, spec = {}, by = hub } = {}) {
  const app = subscription(`${name}/app`, feeds, spec);
  await applyAll(hub, namespace(name));
  await applyAll(by, ...objects, app);
  await recorded(app, 1);
  await reaches(hub, app, 'Ready');
  const umbra = async (command, { as = hub, input = undefined } = {}) =>
    (await as.umbra([...command.split(' '), '-n', name], { input })).stdout;
  return { app, umbra };
}

/** A user who may edit one namespace, in dev alone unless told otherwise. */
async function editorOf(name, clusters = IN_DEV) {
  await applyAll(hub, grant(name, `${name}-editor`, { role: 'edit', namespaces: [name], ...clusters }));
  return logIn(hub, `${name}-editor`);
}

describe.concurrent('the commands', () => {
  it('list Revisions, and show what changed in one without any value of a Secret', async ({ expect }) => {
    const { app, umbra } = await deliver('history', [configMap('history/settings'), secret('history/db', 'hunter2')]);
    const annotations = { 'kubernetes.io/change-cause': 'new \x1b[31mprices' };
    const items = [configMap('history/settings', { key: 'new' }, { annotations }), secret('history/db', 'swordfish')];
    // Client-side apply also copies the Secret into an annotation.
    await umbra('apply -f -', { input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
    await recorded(app, 2);
    await reaches(hub, app, 'Ready');

    const { stdout } = await hub.kubectl(['get', 'revisions', '-n', 'history']);
    expect(stdout).toMatch(/^app\.1 +app +1 +0\/2 +2 +admin .*\napp\.2 +app +2 +2\/2 +2 +admin /m);
    expect(await umbra('history app')).toMatch(
      /^1 +\S+ +admin +<none> +\+ConfigMap\/settings \+Secret\/db +<none>\n2 +\S+ +admin +dev, prod +~ConfigMap\/settings ~Secret\/db +new \\u001b\[31mprices\n$/m,
    );
    const diff = await umbra('history sub/app --revision 2');
    expect(diff).toMatch(/^~ ConfigMap history\/settings changed by admin [^]*- {2}key: value\n +\+ {2}key: new\n/);
    expect(diff).toMatch(/^~ Secret history\/db changed [^]*\+ {2}password: .?\*\*\* \(after\)/m);
    const shown = [diff, await umbra('history app --revision 1 -o json'), await umbra('get revisions -o yaml')].join();
    for (const text of ['hunter2', 'swordfish', btoa('hunter2'), btoa('swordfish'), '\x1b'])
      expect(shown).not.toContain(text);
  });

  it('undo a Revision, which stays undone until it is promoted by force', async ({ expect }) => {
    const [settings, old, added] = ['settings', 'old', 'added'].map((name) => configMap(`undo/${name}`));
    const { app, umbra } = await deliver('undo', [settings, old], { feeds: [CONFIG_MAPS] });
    const running = () => Promise.all([settings, old, added].map(async (each) => (await keysOf(each)).join()));
    const [first, second] = [
      ['value,value', 'value,value', ','],
      ['bad,bad', ',', 'value,value'],
    ];
    await applyAll(hub, configMap('undo/settings', { key: 'bad' }), added);
    await hub.client.delete(old);
    await recorded(app, 2);
    await expect.poll(running).toEqual(second);

    await reaches(hub, app, 'Ready');
    const rehearsal = await umbra('undo app --dry-run');
    expect(rehearsal).toMatch(
      /^In dev, prod:\n {2}- ConfigMap undo\/added is removed\n {2}\+ ConfigMap undo\/old is created\n[^]*~ ConfigMap undo\/settings changes\n[^]*2 to create, 2 to change, 2 to remove, in 2 clusters\.\n.*rolled back to Revision 1 \(dry run\)\n$/,
    );
    expect(conditionOf(await hub.client.get(app), 'Ready').status).toBe('True');
    expect(await umbra('undo app')).toBe(rehearsal.replace(' (dry run)', ''));
    await expect.poll(running).toEqual(first);
    await reaches(hub, app, 'RolledBack');
    expect((await hub.client.get(settings)).data.key).toBe('bad');
    await expect.poll(() => umbra('history app')).toMatch(/^1 .* dev, prod .*\n2 \(rejected\) [^]*Rolled back/m);
    expect(await umbra('status')).toMatch(/undo\/app +NO .* 1 +admin returned it to Revision 1/);
    const undos = auditEvents(hub).filter(({ requestURI }) => requestURI.endsWith('/undo/subscriptions/app/undo'));
    expect(undos).toMatchObject([{ user: { username: 'admin' }, responseStatus: { code: 200 } }]);

    await expect(umbra('promote app')).rejects.toThrow('--force sends the rejected one');
    expect(await umbra('promote app --force')).toMatch(/- ConfigMap undo\/old is removed[^]*Revision 2 .* is promoted/);
    await expect.poll(running).toEqual(second);
    await reaches(hub, app, 'Ready');
  });

  it("promote a change that its author could not send, and show each cluster's Revision", async ({ expect }) => {
    const settings = configMap('promote/settings');
    const { app, umbra } = await deliver('promote', [settings]);
    const tenant = await editorOf('promote');
    await applyAll(tenant, configMap('promote/settings', { key: 'new' }));
    await recorded(app, 2);
    await reaches(hub, app, 'Ready', 'Forbidden');
    await expect.poll(() => keysOf(settings)).toEqual(['new', 'value']);

    await expect.poll(() => umbra('status')).toMatch(/ 2 \(dev\), 1->2 \(prod\) /);
    for (const root of ['sub/app', 'cm/settings'])
      expect(await umbra(`tree ${root}`)).toMatch(/dev +Ready +Revision 2\n[^]*prod +Forbidden +Revision 1->2/);
    expect(await umbra('compare app dev prod')).toMatch(/settings differs \(Held: in prod, .*promote-editor/);
    expect(await umbra('promote app', { as: tenant })).toContain('nothing of promote/app waits');
    await expect(umbra('undo app', { as: tenant })).rejects.toThrow(/promote-editor.* prod/);

    expect(await umbra('promote app')).toMatch(/^In prod:\n {2}~ ConfigMap promote\/settings changes\n/);
    await expect.poll(() => keysOf(settings)).toEqual(['new', 'new']);
  });

  it('compare two clusters by override, share and Revision', async ({ expect }) => {
    const [settings, web] = [configMap('compare/settings'), idle('compare/web')];
    const weights = [
      { clusterAffinity: { matchLabels: { env: 'dev' } }, weight: 1 },
      { clusterAffinity: { matchLabels: { env: 'prod' } }, weight: 2 },
    ];
    const spec = { schedulingStrategy: 'Dividing', dividingScheduling: { type: 'Static' }, subscribers: weights };
    const { app, umbra } = await deliver('compare', [settings, web], { spec });
    expect(await umbra('compare app dev prod')).toBe(
      '- dev: Revision 1\n+ prod: Revision 1\n\nBoth are sent the same.\n',
    );

    const local = override(
      'Localization',
      'cluster-prod/compare',
      settings,
      { data: { key: 'local' } },
      { overridePolicy: 'ApplyNow' },
    );
    await applyAll(hub, local, deployment('compare/web', { replicas: 3 }));
    await expect
      .poll(() => umbra('compare app dev prod'))
      .toMatch(
        /settings differs \(Override\)[^]*\+ {2}key: local\n[^]*web differs \(Share\)[^]*- {2}replicas: 1\n +\+ {2}replicas: 2\n/,
      );

    await recorded(app, 2);
    await hub.client.patch(app, { spec: DEV_FIRST });
    await hub.client.patch(web, { metadata: { labels: { version: 'two' } } });
    await expect
      .poll(() => hub.client.compare(app, ['dev', 'prod']))
      .toMatchObject({
        clusters: [{ revision: 3 }, { revision: 2 }],
        differences: [{}, { causes: ['Revision', 'Share'] }],
      });
  });

  it('name an author who has lost a Grant, until someone takes over', async ({ expect }) => {
    const author = await editorOf('chown', { clusterSelector: {} });
    const settings = configMap('chown/settings');
    const { app, umbra } = await deliver('chown', [settings], { by: author });
    const tenant = await editorOf('chown');
    const denial = /chown-editor.* prod/;
    await expect.poll(() => umbra('why cm/settings --cluster-id prod')).toMatch(/Forbidden .*chown-editor/);
    await expect.poll(() => umbra('status')).toMatch(denial);
    await expect(umbra('chown cm/settings', { as: tenant })).rejects.toThrow(denial);
    expect(await umbra('chown sub/app --templates --dry-run')).toContain('(dry run)');
    expect(await umbra('status')).toMatch(denial);

    expect(await umbra('chown sub/app --templates')).toMatch(
      /Subscription chown\/app is now sent on the rights of admin\n[^]*ConfigMap chown\/settings is now sent/,
    );
    await reaches(hub, app, 'Ready');
    await prod.client.delete(settings);
    await expect.poll(() => keysOf(settings)).toEqual(['value', 'value']);
    expect(await umbra('chown -f -', { input: JSON.stringify(settings) })).toContain('is already sent');
  });

  it('refuse bad input in one line, and complete good input', async ({ expect }) => {
    await deliver('input', [configMap('input/settings')]);
    for (const [command, message] of [
      ['history nothing', '"nothing" not found'],
      ['history app --revision 7', 'has no Revision 7: it keeps 1'],
      ['history deploy/app', 'is not a Subscription'],
      ['undo app', 'no earlier Revision'],
      ['undo app --to-revision 0', 'whole number'],
      ['undo app --to-revision 1', 'only goes back'],
      ['undo app --to-revision 7', 'no Revision 7'],
      ['promote nothing', '"nothing" not found'],
      ['compare app dev mars', 'no cluster named mars'],
      ['chown', 'say what to take over'],
      ['chown cm/settings --templates', 'needs a Subscription'],
      ['chown cluster/dev', 'Cluster dev is not a Subscription, a template or an override'],
    ]) {
      const { code, stderr } = await hub.umbra([...command.split(' '), '-n', 'input'], { check: false });
      expect.soft([code, stderr.split('\n')], command).toEqual([1, [expect.stringContaining(message), '']]);
    }

    for (const name of ['kubectl-umbra', 'kubectl_complete-umbra'])
      symlinkSync(builtProgram('kubectl-umbra'), join(hub.dataDir, name));
    const env = { PATH: [hub.dataDir, dirname(await tool('kubectl')), process.env.PATH].join(delimiter) };
    for (const [typed, offered] of [
      ['undo -n input ', ['app']],
      ['undo -n input app --to-revision ', ['1']],
      ['compare -n input app dev p', ['prod']],
      ['chown -n input cm/s', ['cm/settings']],
    ]) {
      const { stdout } = await hub.kubectl(['__complete', 'umbra', ...typed.split(' ')], { env });
      expect.soft(stdout.split('\n').slice(0, -2), typed).toEqual(offered);
    }
  });

  it('plan what an apply then does, with an override that waits shown as waiting', async ({ expect }) => {
    const settings = configMap('plan/settings');
    await applyAll(hub, namespace('plan'));
    await hub.kubectl(['apply', '-f', '-'], { input: JSON.stringify(settings) });
    const { app, umbra } = await deliver('plan', [], { feeds: [settings] });
    const later = override('Globalization', 'plan', settings, { data: { key: 'later' } });
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [later, settings] });

    expect(await umbra('plan -f -', { input })).toMatch(/settings is held \(.*plan is ApplyLater[^]*0 to change/);
    await umbra('apply -f -', { input });
    await reaches(hub, app, 'Ready');
    expect(await umbra('why cm/settings')).toContain('OverrideWaits');
    expect(await keysOf(settings)).toEqual(['value', 'value']);

    const edited = JSON.stringify(configMap('plan/settings', { key: 'value', more: 'yes' }));
    expect(await umbra('plan -f -', { input: edited })).toMatch(/\+ {2}key: later\n/);
    await umbra('apply -f -', { input: edited });
    await expect.poll(() => keysOf(settings)).toEqual(['later', 'later']);
  });
});

describe.concurrent('Ready', () => {
  it('is never said of older content, whichever replica is asked', async ({ expect }) => {
    const settings = configMap('ready/settings');
    const { app } = await deliver('ready', [settings]);
    const pairs = [hub, follower].flatMap((writer) => [hub, follower].map((reader) => [writer, reader]));
    const wait = (reader) =>
      reader.kubectl(['wait', '--for', 'condition=Ready', 'sub/app', '-n', 'ready', '--timeout=60s']);
    for (const [round, [writer, reader]] of pairs.entries()) {
      await applyAll(writer, configMap('ready/settings', { key: `kubectl ${round}` }));
      await wait(reader);
      expect(await keysOf(settings)).toEqual([`kubectl ${round}`, `kubectl ${round}`]);
    }
    // A client that is already connected asks far sooner than kubectl can. The cluster refuses to change what is
    // immutable, so after each edit any Ready would be about the content before it.
    await Promise.all([dev, prod].map(({ client }) => client.patch(settings, { immutable: true })));
    const running = `kubectl ${pairs.length - 1}`;
    for (const [writer, reader] of [...pairs, ...pairs, ...pairs]) {
      await applyAll(writer, configMap('ready/settings', { key: 'refused' }));
      const [read, deliveries] = await Promise.all([reader.client.get(app), reader.client.deliveries(app)]);
      expect([read, ...deliveries.items].map((each) => conditionOf(each, 'Ready').status)).toEqual([
        'False',
        'False',
        'False',
      ]);
      await applyAll(writer, configMap('ready/settings', { key: running }));
      await reaches(reader, app, 'Ready');
    }
  });
});

describe.concurrent('removal', () => {
  it('leaves prod alone when a tenant of dev removes a label, and then the template', async ({ expect }) => {
    const settings = configMap('tenant/settings');
    const web = idle('tenant/web', { container: { envFrom: [{ configMapRef: { name: 'settings' } }] } });
    web.metadata.labels = { release: 'yes' };
    const feeds = [{ apiVersion: 'apps/v1', kind: 'Deployment', labelSelector: { matchLabels: { release: 'yes' } } }];
    const { app, umbra } = await deliver('tenant', [settings, web], { feeds });
    const uids = async () => [await uidsOf(web), await uidsOf(settings)];
    const onlyInProd = (await uids()).map(([, uid]) => [undefined, uid]);
    const tenant = await editorOf('tenant');

    await tenant.kubectl(['label', 'deploy/web', 'release-', '-n', 'tenant']);
    await expect.poll(uids).toEqual(onlyInProd);
    await tenant.client.delete(web);
    await applyAll(hub, grant('unrelated', 'nobody', { role: 'view', namespaces: ['unrelated'] }));
    // Once prod has something that was sent later, it has had every order that came of the deletion.
    const marker = idle('tenant/marker');
    await applyAll(hub, { ...marker, metadata: { ...marker.metadata, labels: { release: 'yes' } } });
    await until('the marker', () => find(prod, marker));
    await reaches(hub, app, 'Ready', 'Forbidden');
    expect(await umbra('status')).toMatch(/tenant-editor.* delete .* prod/);
    expect(await uids()).toEqual(onlyInProd);

    expect(await umbra('promote app')).toMatch(/^In prod:\n.*settings is removed\n.*web is removed\n/);
    await expect.poll(uids).toEqual([
      [undefined, undefined],
      [undefined, undefined],
    ]);
  });

  it('keeps a Secret while the live Deployment names it, after an edit that the cluster refuses', async ({
    expect,
  }) => {
    const [old, next] = [secret('refused/old', 'a'), secret('refused/next', 'b')];
    const naming = (name, more = {}) =>
      idle('refused/web', { container: { envFrom: [{ secretRef: { name } }], ...more } });
    const { umbra } = await deliver('refused', [old, next, naming('old')], { feeds: [naming('old')] });
    const uids = await uidsOf(old);

    const resources = { requests: { cpu: '2' }, limits: { cpu: '1' } };
    await applyAll(hub, naming('next', { resources }));
    await expect
      .poll(() => umbra('why secret/old'))
      .toMatch(/(StillNeeded +Deployment refused\/web still names it[^]*){2}/);
    await expect.poll(() => umbra('why deploy/web')).toMatch(/(ApplyFailed[^]*){2}/);
    expect(await uidsOf(old)).toEqual(uids);

    await applyAll(hub, naming('next'));
    await expect.poll(() => uidsOf(old)).toEqual([undefined, undefined]);
  });

  it("spares a Namespace marked Delete while it holds another Subscription's claim", async ({ expect }) => {
    const home = manifest('v1', 'Namespace', 'home', {
      metadata: { annotations: { 'umbra.dev/on-remove': 'Delete' } },
    });
    const { app, umbra } = await deliver('landlord', [home]);
    expect(await umbra('chown ns/home')).toContain('Namespace home is already sent');
    const data = claim('home/data');
    await applyAll(hub, data, subscription('home/data', [data]));
    const uids = await until('the claims', async () => (await uidsOf(data)).every(Boolean) && uidsOf(data));

    await hub.client.delete(app);
    await expect
      .poll(() => umbra('why ns/home'))
      .toMatch(/(StillNeeded +it holds PersistentVolumeClaim home\/data[^]*){2}/);
    expect(await uidsOf(data)).toEqual(uids);
    for (const { client } of [dev, prod]) expect((await client.get(home)).status.phase).toBe('Active');
  });

  it('leaves a Service untouched when one file moves it to another Subscription', async ({ expect }) => {
    const [web, settings] = [service('move/web'), configMap('move/settings')];
    const { app, umbra } = await deliver('move', [web, settings]);
    const uids = await uidsOf(web);
    const items = [subscription('move/app', [settings]), subscription('move/next', [web])];

    await umbra('apply -f -', { input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
    await reaches(hub, items[1], 'Ready');
    await until('the first to let go', async () => !(await reaches(hub, app, 'Ready')).status.notes);
    expect(await uidsOf(web)).toEqual(uids);
  });

  it('of a Service by hand is undone in prod, while the first wave sticks', async ({ expect }) => {
    const [front, web] = [service('stuck/web'), idle('stuck/web')];
    const { app, umbra } = await deliver('stuck', [front, web], { spec: DEV_FIRST });
    await hub.client.patch(front, { spec: { ports: [{ port: 81 }] } });
    await applyAll(hub, deployment('stuck/web', { container: { image: 'missing' } }));
    await expect.poll(() => umbra('status')).toMatch(/ 1->2 \(dev\), 1 \(prod\) +wave 1 of 2/);

    await prod.client.delete(front);
    await expect.poll(async () => (await find(prod, front))?.spec.ports).toMatchObject([{ port: 80 }]);
    expect((await prod.client.get(web)).spec.replicas).toBe(0);

    expect(await hub.client.undo(app)).toMatchObject({ revision: 1, groups: [{ clusters: ['dev'] }] });
    await expect.poll(async () => (await dev.client.get(web)).spec.replicas).toBe(0);
  });
});
