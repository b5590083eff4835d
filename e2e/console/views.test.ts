import { join } from 'node:path';
import { toYaml } from '@umbra/kube';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import {
  applyAll,
  canRunBrowser,
  canRunPods,
  claim,
  configMap,
  deployment,
  feedOf,
  find,
  freePort,
  grant,
  inClusters,
  logIn,
  manifest,
  namespace,
  provisionVolumes,
  reaches,
  startFleet,
  subscription,
  Teardown,
  until,
} from '../harness/index.js';
import { openPage, signIn, startBrowser, startLocalConsole } from './browser.js';
import { act, button, card, inspect, link, MARKUP, shows, type } from './page.js';

const settings = (greeting, metadata?) => configMap('shop/settings', { greeting }, metadata);
const secret = manifest('v1', 'Secret', 'shop/keys', { stringData: { password: 'hunter2' } });
const ENCODED = Buffer.from('hunter2').toString('base64');
const web = deployment('shop/web', {
  script: `echo '${MARKUP}' in $SITE; i=0; while sleep 1; do echo tick $((i+=1)); done`,
  container: {
    env: [{ name: 'SITE', value: 'anywhere' }],
    envFrom: [{ configMapRef: { name: 'settings' } }, { secretRef: { name: 'keys' } }],
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  },
  pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
});
const override = manifest('umbra.dev/v1alpha1', 'Override', 'shop/prod-site', {
  spec: {
    feed: feedOf(web),
    clusterSelector: { matchLabels: { env: 'prod' } },
    overrides: [
      {
        name: 'site',
        type: 'JSONPatch',
        value: '[{"op":"replace","path":"/spec/template/spec/containers/0/env/0/value","value":"production"}]',
      },
    ],
  },
});
const inEnv = (env) => ({ matchLabels: { env } });
const shop = subscription('shop/web', [web], {
  rollout: {
    waves: [
      { name: 'dev', clusterSelector: inEnv('dev') },
      { name: 'prod', clusterSelector: inEnv('prod'), approval: 'Manual' },
    ],
  },
});
// Only RBAC's kinds may have such a name. The cluster refuses the Service, and quotes it.
const role = manifest('rbac.authorization.k8s.io/v1', 'Role', `billing/${MARKUP}`, { rules: [] });
const broken = manifest('v1', 'Service', 'billing/api', { spec: { externalIPs: [MARKUP], ports: [{ port: 80 }] } });
const billing = subscription('billing/api', [broken, role], inClusters('c2'));
const notice = configMap('shop/notice', { text: MARKUP });
const notices = subscription('shop/notice', [notice], { removalApproval: { minClusters: 1, percent: 10 } });

describe.runIf(canRunBrowser() && canRunPods())('the console, on real clusters', () => {
  const teardown = new Teardown();
  let fleet, hub, browser, page, origin, teamUrl;
  const main = () => page.getByRole('main');
  /** Each test starts with this, and so finds no dialog that a failed one left open. */
  const visit = (path) => page.goto(origin + path).then(() => button(page, 'Sign out').waitFor());
  const greetingIn = async (name) => (await find(fleet.cluster(name), settings('')))?.data.greeting;

  beforeAll(async () => {
    const port = await freePort();
    teamUrl = `https://127.0.0.1:${port}`;
    const clusters = { c1: { env: 'dev' }, c2: { env: 'prod' } };
    fleet = await startFleet({ clusters, nodes: true, hubFlags: ['--console-listen', `127.0.0.1:${port}`] });
    teardown.add(() => fleet.stop());
    browser = await startBrowser();
    teardown.add(() => browser.close());
    ({ hub } = fleet);
    for (const cluster of fleet.clusters) await provisionVolumes(cluster);
    await applyAll(
      hub,
      namespace('shop'),
      namespace('billing'),
      settings('one'),
      secret,
      claim('shop/data'),
      web,
      override,
      shop,
      broken,
      role,
      billing,
    );
    await applyAll(
      hub,
      grant('tess', 'tess', { role: 'view', namespaces: ['shop'], clusterSelector: inEnv('dev'), proxy: true }),
    );
    const local = await startLocalConsole(hub.kubeconfig);
    teardown.add(() => local.stop());
    ({ origin } = local);
    page = await openPage(browser);
    await page.goto(local.link);
    await button(page, 'Sign out').waitFor();
  });
  afterAll(() => teardown.run());
  afterEach(({ task }) => {
    const folder = process.env.UMBRA_E2E_SCREENSHOTS;
    expect(page.faults.splice(0)).toEqual([]);
    if (folder && task.result?.state === 'fail')
      return page.screenshot({ path: join(folder, `failed-${task.id}.png`) });
  });

  it('puts troubles and approvals first, and keeps filters in the URL', async () => {
    await shows(card(page, 'Troubles'), /billing\/api.*c2: Service billing\/api/, MARKUP);
    await shows(card(page, 'Waiting for approval'), 'Revision 1 waits to enter wave prod');
    await shows(card(page, 'Clusters'), /env=dev.*c1 Ready.*env=prod.*c2 Failing/);
    await link(page, 'shop/web in c1: Healthy, Revision 1').waitFor();
    await inspect(page, 'fleet');

    await page.getByLabel('Filter').fill('env=dev');
    await page.getByLabel('Group by').selectOption('');
    await page.reload();
    await shows(card(page, 'Clusters'), /^Clusters All clusters c1 Ready \S+$/);
    expect(await card(page, 'Subscriptions').innerText()).not.toContain('billing');
    await page.goBack();
    await shows(card(page, 'Clusters'), 'env=dev');
  });

  it('promotes a Revision after showing what it changes, and undoes the next', async () => {
    await visit('/');
    await link(card(page, 'Subscriptions'), 'shop/web').click();
    await shows(
      page.getByRole('list', { name: 'Waves' }),
      /dev Passed.*c1 Revision 1 Healthy.*prod.*Revision 1 waits for approval/,
    );
    await inspect(page, 'rollout');
    expect(await greetingIn('c2')).toBeUndefined();
    await act(button(page, 'Promote to prod'), 'Promote', /In 1 cluster c2 .*Create ?Deployment shop\/web/);
    await shows(main(), 'ready in 2 of 2 clusters');

    await applyAll(
      hub,
      settings('two', {
        annotations: { 'kubernetes.io/change-cause': `${MARKUP} javascript:alert(1) https://example.com/7` },
      }),
    );
    await link(page, 'History').click();
    await shows(card(page, 'Revision 2'), MARKUP, /- greeting: one \+ greeting: two/);
    expect(await card(page, 'Revision 2').getByRole('link').allInnerTexts()).toEqual(['https://example.com/7']);
    await inspect(page, 'history');
    await expect.poll(() => greetingIn('c1')).toBe('two');
    await button(page, 'Undo').click();
    await shows(
      page.getByRole('dialog'),
      'returns to Revision 1',
      /In 1 cluster c1 .*- greeting: two \+ greeting: one/,
    );
    await inspect(page, 'undo');
    await button(page.getByRole('dialog'), 'Undo').click();
    await expect.poll(() => greetingIn('c1')).toBe('one');
    await shows(page.getByRole('navigation', { name: 'Revisions' }), 'Revision 2 Rejected');
  });

  it('pauses and resumes', async () => {
    await visit('/ui/subscriptions/shop/web');
    await act(button(page, 'Pause'), 'Pause', 'in 2 clusters. c1 c2');
    expect((await hub.client.get(shop)).spec.paused).toBe(true);
    await act(button(page, 'Resume'), 'Resume', 'any hotfix is overwritten');
    expect((await hub.client.get(shop)).spec.paused).toBeUndefined();
  });

  it('leads from a Subscription through a claim to its volume in each cluster', async () => {
    await visit('/ui/subscriptions/shop/web');
    const volumes = await Promise.all(
      fleet.clusters.map(async ({ client }) => (await client.get(claim('shop/data'))).spec.volumeName),
    );
    await link(page, 'Objects').click();
    await page.getByLabel('Cluster', { exact: true }).selectOption('c2');
    await shows(
      card(page, 'Objects'),
      new RegExp(`Deployment shop/web.*PersistentVolumeClaim shop/data dependency.*${volumes[1]} bound Bound`),
    );
    await inspect(page, 'tree');
    await link(page, 'PersistentVolumeClaim shop/data').click();
    await shows(
      card(page, 'Volumes'),
      `c1 PersistentVolume ${volumes[0]} Bound 1Gi`,
      `c2 PersistentVolume ${volumes[1]} Bound 1Gi`,
    );
    await inspect(page, 'claim');
    await link(page, `PersistentVolume ${volumes[0]}`).click();
    await shows(main(), 'In the cluster c1, for PersistentVolumeClaim shop/data', 'hostPath:');
  });

  it('shows what a cluster was sent, with its overrides, and its live state and events', async () => {
    await visit('/ui/objects/Deployment.apps/shop/web?tab=sent&cluster=c2');
    await shows(card(page, 'Sent to c2'), /Overrides, in order: .*prod-site/, /- value: anywhere \+ value: production/);
    await inspect(page, 'sent');
    await link(page, 'Live').click();
    await shows(card(page, 'Events in c2'), 'ScalingReplicaSet');
    await shows(card(page, 'Live in c2'), (await fleet.cluster('c2').client.get(web)).metadata.uid);
    await inspect(page, 'live');
  });

  it('follows logs across clusters, and opens a terminal', async () => {
    await visit('/ui/objects/Deployment.apps/shop/web');
    await link(page, 'Logs').click();
    const log = page.getByRole('log');
    await shows(log, `${MARKUP} in anywhere`, `${MARKUP} in production`);
    const latest = Math.max(
      ...[...(await log.innerText()).matchAll(/c2 \S+ tick (\d+)/g)].map(([, tick]) => Number(tick)),
      0,
    );
    await shows(log, new RegExp(`c2 \\S+ tick ${latest + 1}\\b`));
    await inspect(page, 'logs');

    await link(page, 'Pods').click();
    await button(page.getByRole('row', { name: /^c2/ }), 'Terminal').click();
    await shows(page.getByRole('dialog'), '/ #');
    await page.keyboard.type('echo $SITE $((6*7))\n');
    await shows(page.getByRole('dialog'), 'production 42');
    await inspect(page, 'terminal');
    await page.keyboard.press('Control+]');
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await inspect(page, 'pods');
  });

  it('finds by name, label and image from the keyboard, and hides a Secret until asked', async () => {
    await visit('/');
    const finds = async (query, first) => {
      await page.getByRole('combobox', { name: /A name/ }).fill(query);
      await shows(page.getByRole('option', { selected: true }).filter({ has: page.locator('.name') }), first);
    };
    await card(page, 'Clusters').waitFor();
    await page.keyboard.press('/');
    await finds('busybox', /^Deployment shop\/web .*busybox/);
    await finds('env=prod', /^Cluster c2/);
    await finds('pvc- c2', /^PersistentVolume pvc-\S+ in c2/);
    await finds('web', 'Subscription shop/web');
    await inspect(page, 'find');
    await finds('onerror', MARKUP);
    await page.keyboard.press('Enter');
    await shows(page.getByRole('heading', { level: 1 }), `billing/${MARKUP}`);
    await shows(card(page, 'In each cluster'), 'c2 Ready billing/api');

    await page.keyboard.press('Control+k');
    await finds('keys', 'Secret shop/keys');
    await page.keyboard.press('Enter');
    for (const tab of ['Sent', 'Live', 'Template']) {
      await link(page, tab).click();
      await shows(main(), 'password:');
      expect(await page.content()).not.toMatch(new RegExp(`${ENCODED}|hunter2`));
    }
    await button(page, 'Show values').click();
    await shows(main(), `password: ${ENCODED}`);
  });

  it('plans an uploaded file for each cluster, applies it, and watches it arrive', async () => {
    await visit('/');
    await link(page, 'Change').click();
    await type(page, toYaml(configMap('shop/bad', {}, { labels: { a: MARKUP } })));
    await button(page, 'Plan').click();
    await shows(page.getByRole('alert'), 'metadata.labels', MARKUP);

    await type(page, ' ');
    await page.getByRole('alert').waitFor({ state: 'detached' });
    const file = `\uFEFF---\n${toYaml(notice)}---\n---\n${toYaml(notices)}`.replaceAll('\n', '\r\n');
    await page
      .locator('input[type=file]')
      .setInputFiles({ name: 'notice.yaml', mimeType: 'text/yaml', buffer: Buffer.from(file) });
    await shows(card(page, 'YAML'), 'kind: Subscription');
    await page.reload();
    await button(page, 'Plan').click();
    await shows(card(page, 'Plan'), /2 to create.* In 2 clusters c1 c2 Create ?ConfigMap shop\/notice/);
    await page.getByText('is created').click();
    await inspect(page, 'change');
    expect(await find(hub, notice)).toBeUndefined();
    await button(page, 'Apply').click();
    await shows(card(page, 'Arrival'), 'Subscription shop/notice Ready', 'ConfigMap shop/notice 2 healthy');
    await inspect(page, 'arrival');
    for (const cluster of fleet.clusters) expect((await find(cluster, notice)).data.text).toBe(MARKUP);
  });

  it('loses nothing that was typed when an edit conflicts', async () => {
    await visit('/ui/objects/ConfigMap/shop/notice');
    await button(page, 'Edit').click();
    await page.getByRole('textbox', { name: 'YAML' }).press('Control+End');
    await page.keyboard.insertText('  mine: typed\n');
    await expect.poll(() => button(page, 'Plan').isEnabled()).toBe(true);
    await hub.client.patch(notice, { metadata: { labels: { theirs: 'first' } } });
    await shows(card(page, 'Their change'), 'Somebody changed it', '+ theirs: first');
    await inspect(page, 'conflict');
    await button(page, 'Keep both changes').click();
    await button(page, 'Plan').click();
    await shows(card(page, 'Plan'), '+ mine: typed');
    await button(page, 'Apply').click();
    await shows(card(page, 'Arrival'), '2 healthy');
    expect(await find(fleet.cluster('c2'), notice)).toMatchObject({
      metadata: { labels: { theirs: 'first' } },
      data: { mine: 'typed', text: MARKUP },
    });
  });

  it('edits a Subscription, and approves the removal that follows', async () => {
    await visit('/ui/subscriptions/shop/notice');
    await button(page, 'Edit').click();
    await type(page, toYaml({ ...notices, spec: { ...notices.spec, ...inClusters('c1') } }));
    await button(page, 'Plan').click();
    await shows(card(page, 'Plan'), /In 1 cluster c2 .*ConfigMap shop\/notice/);
    await button(page, 'Apply').click();
    await card(page, 'Arrival').waitFor();
    await link(page, 'Fleet').click();
    await shows(card(page, 'Waiting for approval'), 'wait to be removed from c2');
    expect(await find(fleet.cluster('c2'), notice)).toBeDefined();
    await act(button(page, 'Review the removal'), 'Approve the removal', 'in 1 cluster. c2');
    await expect.poll(() => find(fleet.cluster('c2'), notice)).toBeUndefined();
  });

  /** Edits that follow each other closely become one Revision, unless this comes between them. */
  const isAt = (app, revision) =>
    until(`Revision ${revision}`, async () => (await hub.client.get(app)).status.revision === revision);

  /** A ConfigMap in a namespace of its own, which is at Revision 1 in both clusters. */
  async function delivered(name) {
    const colour = (value) => configMap(`${name}/colour`, { colour: value });
    const app = subscription(`${name}/app`, [colour('')]);
    await applyAll(hub, namespace(name), colour('red'), app);
    await reaches(hub, app, 'Ready');
    await isAt(app, 1);
    const colours = () => Promise.all(fleet.clusters.map(async (each) => (await find(each, colour(''))).data.colour));
    return { app, colour, colours };
  }

  it('overrules an undo', async () => {
    const { app, colour, colours } = await delivered('undone');
    await applyAll(hub, colour('green'));
    await expect.poll(colours).toEqual(['green', 'green']);
    await hub.client.undo(app);
    await expect.poll(colours).toEqual(['red', 'red']);
    await visit('/ui/subscriptions/undone/app');
    await shows(main(), 'returned it to Revision 1');
    await act(button(page, 'Overrule the undo'), 'Promote', /In 2 clusters c1 c2 .*- colour: red \+ colour: green/);
    await expect.poll(colours).toEqual(['green', 'green']);
    await button(page, 'Overrule the undo').waitFor({ state: 'detached' });
  });

  it("sends on its user's rights what an author could not, and nothing that it has not shown", async () => {
    const { colour, colours } = await delivered('vouched');
    await applyAll(hub, grant('dev', 'dev', { role: 'edit', namespaces: ['vouched'], clusterSelector: inEnv('dev') }));
    const author = await logIn(hub, 'dev');
    await applyAll(author, colour('green'));
    await expect.poll(colours).toEqual(['green', 'red']);
    await visit('/ui/subscriptions/vouched/app');
    const dialog = page.getByRole('dialog');
    await button(page, 'Send on my rights').click();
    await shows(dialog, /In 1 cluster c2 .*- colour: red \+ colour: green/);

    await applyAll(author, colour('unseen'));
    await expect.poll(colours).toEqual(['unseen', 'red']);
    await button(dialog, 'Promote').click();
    await shows(dialog.getByRole('alert'), 'nothing was sent');
    expect(await colours()).toEqual(['unseen', 'red']);

    await button(dialog, 'Cancel').click();
    await act(button(page, 'Send on my rights'), 'Promote', '+ colour: unseen');
    await expect.poll(colours).toEqual(['unseen', 'unseen']);
    await button(page, 'Send on my rights').waitFor({ state: 'detached' });
  });

  it('stores nothing on a plan that no longer holds, and shows the new one', async () => {
    const { app, colour, colours } = await delivered('stale');
    await visit('/ui/change');
    await type(page, toYaml(colour('blue')));
    await button(page, 'Plan').click();
    await shows(card(page, 'Plan'), '- colour: red + colour: blue');
    await applyAll(hub, colour('green'));
    await expect.poll(colours).toEqual(['green', 'green']);
    await button(page, 'Apply').click();
    await shows(card(page, 'Plan'), 'so nothing was stored', '- colour: green + colour: blue');
    expect((await hub.client.get(colour(''))).data.colour).toBe('green');
    // That the hub records a Revision meanwhile does not make the plan stale again.
    await isAt(app, 2);
    await button(page, 'Apply').click();
    await expect.poll(colours).toEqual(['blue', 'blue']);
  });

  it('shows a tenant only their own, and says why they may not act', async () => {
    const tess = await openPage(browser);
    onTestFinished(() => tess.close());
    const refused = [];
    tess.on('response', (response) => response.status() === 403 && refused.push(response.url()));
    await signIn(tess, teamUrl, (await logIn(hub, 'tess')).token);
    await shows(tess.getByRole('main'), '1 cluster, 2 Subscriptions', 'shop/web');
    expect(await tess.getByRole('main').innerText()).not.toMatch(/billing|\bc2\b/);
    await tess.keyboard.press('/');
    await shows(tess.getByRole('dialog'), 'PersistentVolume pvc-', /found\.\s*$/);
    expect(await tess.getByRole('dialog').innerText()).not.toMatch(/billing|\bc2\b|Secret/);
    await tess.keyboard.press('Escape');

    await link(card(tess, 'Subscriptions'), 'shop/web').click();
    await button(tess, 'Pause').focus();
    await shows(tess.getByRole('tooltip'), 'No Grant lets you patch subscriptions in shop.');
    expect(await button(tess, 'Pause').isDisabled()).toBe(true);
    await inspect(tess, 'tenant');
    await link(tess, 'Objects').click();
    await link(tess, 'Deployment shop/web').click();
    await link(tess, 'Pods').click();
    await button(tess, 'Terminal').focus();
    await shows(tess.getByRole('tooltip'), 'No Grant lets you create pods/exec in shop in the cluster c1.');
    await link(tess, 'c1').click();
    await shows(card(tess, 'What it runs'), 'shop/web');
    expect(await button(tess, 'Drain').isDisabled()).toBe(true);
    expect([await tess.getByRole('alert').count(), refused, tess.faults]).toEqual([0, [], []]);

    await link(tess, 'Change').click();
    await type(tess, toYaml(settings('mine')));
    await button(tess, 'Plan').click();
    await shows(tess.getByRole('alert'), 'User "tess" cannot create');
  });

  it("ends a terminal with its user's token", async () => {
    const ed = await openPage(browser);
    onTestFinished(() => ed.close());
    await applyAll(
      hub,
      grant('ed', 'ed', { role: 'edit', namespaces: ['shop'], clusterSelector: inEnv('dev'), proxy: true }),
    );
    const { token, client } = await logIn(hub, 'ed');
    await until('the Grant to reach c1', () =>
      client.cluster('c1').list({ apiVersion: 'v1', kind: 'Pod', namespace: 'shop' }),
    );
    await signIn(ed, `${teamUrl}/ui/objects/Deployment.apps/shop/web?tab=pods`, token);
    const closed = ed
      .waitForEvent('websocket', (socket) => socket.url().includes('/exec'))
      .then((socket) => socket.waitForEvent('close'));
    await button(ed, 'Terminal').click();
    await shows(ed.getByRole('dialog'), '/ #');
    const { items } = await hub.client.list({ apiVersion: 'umbra.dev/v1alpha1', kind: 'Token' });
    await hub.client.delete(items.find(({ spec }) => spec.user?.name === 'ed'));
    await closed;
    await shows(ed.getByRole('alert'), 'Your session has ended');
    expect(await ed.content()).not.toContain('shop');
  });

  it('labels, cordons, freezes and drains a cluster, saying first what follows', async () => {
    const spec = async () => (await hub.client.get(manifest('umbra.dev/v1alpha1', 'Cluster', 'c2'))).spec;
    await applyAll(
      hub,
      configMap('shop/extra'),
      subscription('shop/extra', [configMap('shop/extra')], {
        subscribers: [{ clusterAffinity: { matchLabels: { tier: 'gold' } } }],
      }),
    );
    await visit('/ui/clusters/c2');
    await shows(card(page, 'Capacity'), '1 of 1 ready', /CPU [1-9]\d* cores/);
    await shows(card(page, 'What it runs'), 'billing/api', 'shop/web');
    await inspect(page, 'cluster');
    const dialog = page.getByRole('dialog');
    await button(page, 'Label').click();
    await dialog.getByRole('textbox').fill('tier=gold');
    await page.keyboard.press('Enter');
    await shows(dialog, /Create ?ConfigMap shop\/extra/);
    await button(dialog, 'Label').click();
    await shows(card(page, 'What it runs'), 'shop/extra Healthy');

    await act(button(page, 'Cordon'), 'Cordon', 'No new Subscription comes to c2', 'No cluster would change');
    await act(button(page, 'Freeze'), 'Freeze', 'c2 stays at its Revisions');
    expect(await spec()).toMatchObject({ unschedulable: true, frozen: true });
    await expect.poll(() => button(page, 'Drain').isDisabled()).toBe(true);
    await act(button(page, 'Thaw'), 'Thaw', 'catches up');
    await act(button(page, 'Drain'), 'Drain', 'shop/extra It has nowhere to go');
    await expect.poll(() => find(fleet.cluster('c2'), configMap('shop/extra'))).toBeUndefined();
  });

  it('shows a cluster that goes offline, and then its last report', async () => {
    await visit('/');
    await fleet.cluster('c1').agent.kill('SIGTERM');
    await shows(card(page, 'Troubles'), /Cluster c1 .*Offline/);
    await visit('/ui/objects/ConfigMap/shop/notice?tab=live&cluster=c1');
    await shows(card(page, 'Last reported by c1'), 'cannot be read live', 'name: notice');
  });
});
