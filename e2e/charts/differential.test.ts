// One chart, put in one cluster by a feed and in another by Helm itself.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  canRunPods,
  canRunRegistry,
  find,
  manifest,
  namespace,
  startChartServer,
  startFleet,
  startRegistry,
  temporaryFolder,
  tool,
  until,
  writeChart,
} from '../harness/index.js';
import { shopChart } from './shop-chart.js';

/** Helm races the cluster's discovery for the definitions that it has just made, and can lose. */
const SEES_OWN_API = 'has-shop.example.com-v1-Shelf';
const KINDS = 'configmaps,secrets,deployments,jobs,tills,crds';

/** What the chart has made, without what differs between any two clusters, and without Umbra's own marks. */
async function objectsIn({ kubectl }) {
  const get = async (...args) => {
    const { stdout } = await kubectl(['get', ...args, '-o', 'json', '--ignore-not-found']);
    return stdout ? (JSON.parse(stdout).items ?? [JSON.parse(stdout)]) : [];
  };
  const found = await Promise.all([
    get(KINDS, '-n', 'shop'),
    get('clusterrole/shop-reader'),
    get('cm/shop-dns', '-n', 'kube-system'),
  ]);
  const theirs = (marks) =>
    Object.fromEntries(Object.entries(marks ?? {}).filter(([name]) => !/umbra\.dev|controller-uid/.test(name)));
  return found
    .flat()
    .filter(({ metadata }) => !/^(kube-root-ca|sh\.helm\.release)/.test(metadata.name))
    .map(({ kind, metadata: { name, labels, annotations }, data, spec, rules }) => ({
      kind,
      name,
      labels: theirs(labels),
      annotations: theirs(annotations),
      data: kind === 'Secret' ? Object.keys(data) : data && { ...data, [SEES_OWN_API]: undefined },
      spec: kind === 'Job' ? spec.template.spec : spec,
      rules,
    }));
}

/** Follows the order in which a cluster's Jobs are made and end, and its Deployment is made, changed and deleted. */
function follow({ client }, signal) {
  const seen = new Map();
  for (const [apiVersion, kind] of [
    ['batch/v1', 'Job'],
    ['apps/v1', 'Deployment'],
  ])
    void (async () => {
      for await (const { type, object } of client.watch(
        { apiVersion, kind, namespace: 'shop' },
        { signal, relist: true },
      )) {
        if (!object || (kind === 'Job' && type === 'DELETED')) continue;
        const { name, uid, resourceVersion } = object.metadata;
        const state =
          kind === 'Job'
            ? object.status?.completionTime
              ? 'ends'
              : 'starts'
            : type === 'DELETED'
              ? 'goes'
              : object.spec.template.spec.containers[0].env[0].value;
        if (!seen.has(uid + state)) seen.set(uid + state, { text: `${name} ${state}`, at: Number(resourceVersion) });
      }
    })().catch(() => undefined);
  return () => [...seen.values()].sort((a, b) => a.at - b.at).map(({ text }) => text);
}

describe.runIf(canRunPods() && canRunRegistry())('a chart, beside Helm', () => {
  let fleet, hub, fed, direct, repository, registry, folder, archives, happened;
  const watching = new AbortController();
  const umbra = (...args) => hub.umbra([...args, '-n', 'shop']);
  const ready = (name = 'shop') => umbra('progress', name, '--wait', '--timeout', '100s');
  const passwordIn = async (cluster) => (await find(cluster, manifest('v1', 'Secret', 'shop/login'))).data.password;
  const expectAlike = async () => {
    await expect.poll(() => objectsIn(fed)).toEqual(await objectsIn(direct));
    await expect.poll(happened[0]).toEqual(happened[1]());
  };

  beforeAll(async () => {
    [fleet, repository, registry] = await Promise.all([
      startFleet({ clusters: 2, nodes: true, hubFlags: ['--helm', await tool('helm')] }),
      startChartServer(),
      startRegistry(),
    ]);
    ({ hub } = fleet);
    [fed, direct] = fleet.clusters;
    folder = temporaryFolder('values');
    archives = [await repository.publish(shopChart('1.0.0')), await repository.publish(shopChart('2.0.0'))];
    await registry.push(archives[1]);
    await applyAll(hub, namespace('shop'), manifest('v1', 'Secret', 'shop/registry', { stringData: registry.secret }));
    happened = fleet.clusters.map((cluster) => follow(cluster, watching.signal));
  });
  afterAll(async () => {
    watching.abort();
    repository?.stop();
    folder?.remove();
    await Promise.all([fleet?.stop(), registry?.stop()]);
  });

  it('is installed from an HTTP repository with the same objects, and the same hooks in the same order', async () => {
    const file = join(
      writeChart(folder.path, { 'values.yaml': '\uFEFFcache:\r\n  size: 2\r\nextra: {list: [a, b]}\r\n---\r\n' }),
      'values.yaml',
    );
    const flags = ['--repo', repository.url, '--version', '~1', '-f', file];
    flags.push(
      '--set',
      'extra.colour=null,extra.list[1]=007,extra.a\\.b={1,true,x\\,y},extra.n=-3,extra.f=1.5,extra.e=',
      '--set-string',
      'extra.s=12',
    );
    await Promise.all([
      umbra('chart', 'add', 'shop', 'shop', ...flags, '--cluster-id', 'c1').then(() => ready()),
      until('Helm to know the kinds that it has defined', () =>
        direct.helm(['install', 'shop', 'shop', ...flags, '-n', 'shop', '--create-namespace']),
      ),
    ]);
    expect((await find(fed, manifest('v1', 'ConfigMap', 'shop/facts'))).data[SEES_OWN_API]).toBe('true');
    await expectAlike();
    expect(happened[0]().filter((text) => !text.endsWith('ends'))).toEqual([
      'z-prepare starts',
      'a-migrate starts',
      'web hello',
      'announce starts',
    ]);
  });

  it('is upgraded from an OCI registry as its plan says, and keeps its password', async () => {
    const password = await passwordIn(fed);
    const upgrade = [
      'chart',
      'upgrade',
      'shop',
      `${registry.url}/shop`,
      '--version',
      '^2',
      '--pull-secret',
      'registry',
      '--set',
      'greeting=welcome',
    ];
    const { stdout } = await umbra(...upgrade, '--dry-run');
    for (const change of [
      /ConfigMap shop\/new/,
      /ConfigMap shop\/old/,
      /\+.*value: welcome/,
      /a-migrate.*pre-upgrade/s,
    ])
      expect(stdout).toMatch(change);
    expect(stdout).not.toMatch(/Secret shop\/login|z-prepare/);
    await Promise.all([
      umbra(...upgrade).then(() => ready()),
      direct.helm(['upgrade', 'shop', archives[1], '-n', 'shop', '--set', 'greeting=welcome']),
    ]);
    await expectAlike();
    expect(await passwordIn(fed)).toBe(password);
  });

  it('is removed alike', async () => {
    await Promise.all([
      hub.kubectl(['delete', 'subscription/shop', 'helmchart/shop', '-n', 'shop']),
      direct.helm(['uninstall', 'shop', '-n', 'shop']),
    ]);
    await expectAlike();
    expect((await objectsIn(fed)).map(({ name }) => name)).toEqual([
      'ledger',
      'a-migrate',
      'shelves.shop.example.com',
      'tills.shop.example.com',
    ]);
  });

  it("adopts Helm's release with no restart and no hook, and upgrades it with its password", async () => {
    await direct.helm(['install', 'shop', archives[0], '-n', 'shop', '--wait']);
    const state = async () => [
      await passwordIn(direct),
      (await direct.kubectl(['get', 'pods', '-n', 'shop', '-l', 'app=web', '-o', 'name'])).stdout,
      happened[1](),
    ];
    await expect.poll(() => happened[1]().at(-1)).toBe('announce ends');
    const before = await state();
    await umbra('chart', 'add', 'shop', 'shop', '--repo', repository.url, '--version', '1.0.0', '--cluster-id', 'c2');
    await expect(ready()).rejects.toThrow('c2: Conflict');
    expect((await umbra('why', 'helmchart/shop')).stdout).toContain('set conflictResolution: Adopt');
    await hub.kubectl([
      'patch',
      'subscription/shop',
      '-n',
      'shop',
      '--type=merge',
      '-p',
      '{"spec":{"conflictResolution":"Adopt"}}',
    ]);
    await hub.kubectl(['wait', 'subscription/shop', '-n', 'shop', '--for=condition=Ready', '--timeout=60s']);
    expect(await state()).toEqual(before);

    await direct.kubectl(['delete', 'secrets', '-n', 'shop', '-l', 'owner=helm,name=shop']);
    await umbra('chart', 'upgrade', 'shop', '--set', 'greeting=ours');
    await ready();
    expect([await passwordIn(direct), happened[1]().slice(before[2].length)]).toEqual([
      before[0],
      ['a-migrate starts', 'a-migrate ends', 'web ours', 'announce starts', 'announce ends'],
    ]);
  });

  it('follows Helm when that runs against the hub, hooks and all, once it has been told what to do', async () => {
    await hub.kubectl(['delete', 'subscription/shop', '-n', 'shop']);
    const helm = (...args) => hub.helm([...args, '-n', 'shop']);
    const { stderr } = await helm('install', 'trial', archives[0], '--no-hooks');
    expect(stderr.match(/kubectl umbra subscribe trial --release trial/g)).toHaveLength(1);
    await helm('uninstall', 'trial', '--no-hooks');
    await hub.kubectl([
      'delete',
      'cm/ledger',
      'crd/tills.shop.example.com',
      'crd/shelves.shop.example.com',
      '-n',
      'shop',
    ]);

    const since = happened[0]().length;
    await umbra('subscribe', 'release', '--release', 'shop', '--cluster-id', 'c1');
    expect((await helm('install', 'shop', archives[0], '--wait', '--timeout=90s')).stderr).not.toContain(
      'umbra subscribe',
    );
    await ready('release');
    const names = async () => (await objectsIn(fed)).map(({ name }) => name);
    expect(await names()).toEqual(expect.arrayContaining(['old', 'shop-reader', 'shop-dns', 'first', 'web']));
    expect((await hub.umbra(['why', 'crd/shelves.shop.example.com'])).stdout).toContain('shop/release');
    await helm('upgrade', 'shop', archives[1], '--set', 'greeting=two', '--wait', '--timeout=90s');
    await helm('rollback', 'shop', '1', '--wait', '--timeout=90s');
    await expect.poll(names).not.toContain('new');
    await helm('uninstall', 'shop', '--wait');
    await expect.poll(names).toEqual(['ledger', 'shelves.shop.example.com', 'tills.shop.example.com']);
    expect(
      happened[0]()
        .slice(since)
        .filter((text) => !text.endsWith('ends')),
    ).toEqual([
      'z-prepare starts',
      'a-migrate starts',
      'web hello',
      'announce starts',
      'a-migrate starts',
      'web two',
      'announce starts',
      'farewell starts',
      'web goes',
    ]);
    expect((await fed.kubectl(['get', 'secrets', '-n', 'shop', '-o', 'name'])).stdout).toBe('');
  });
});
