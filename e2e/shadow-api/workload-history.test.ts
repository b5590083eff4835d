import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import {
  applyAll,
  deployment,
  find,
  grant,
  logIn,
  namespace,
  reaches,
  startFleet,
  startHub,
  startPostgres,
  subscription,
  temporaryFolder,
  until,
  workload,
} from '../harness/index.js';

const KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];
const CAUSE = 'kubernetes.io/change-cause';

let fleet, hub, cluster;

/** The `false` and the `&&` are both spelt otherwise by Go, and the pull policy is a default that its author wrote. */
function version(kind, path, tag, spec = {}) {
  const container = { image: `app:${tag}`, stdin: false, ...(tag === 1 && { imagePullPolicy: 'IfNotPresent' }) };
  const object = workload(kind, path, { replicas: 0, script: 'true && sleep 9', container, spec });
  return { ...object, metadata: { ...object.metadata, annotations: tag === 1 ? undefined : { [CAUSE]: `to ${tag}` } } };
}
const names = async (ns, kinds = 'rs,controllerrevisions', access = hub) =>
  (await access.kubectl(['get', kinds, '-n', ns, '-o', 'name'])).stdout.split('\n').filter(Boolean);
const replicaSets = (namespace) => ({ apiVersion: 'apps/v1', kind: 'ReplicaSet', namespace });
const imageOf = (object) => object?.spec.template.spec.containers[0].image;

async function populate(ns, ...more) {
  await applyAll(hub, namespace(ns), ...more);
  for (const tag of [1, 2]) await applyAll(hub, ...KINDS.map((kind) => version(kind, `${ns}/web`, tag)));
}

beforeAll(async () => {
  fleet = await startFleet({ clusters: 1 });
  ({
    hub,
    clusters: [cluster],
  } = fleet);
  for (const side of [hub, cluster]) await applyAll(side, namespace('both'));
});
afterAll(() => fleet?.stop());

describe.concurrent('kubectl rollout', () => {
  /** Runs each step on the hub and on the cluster. Only the cluster is given time to act on a step. */
  function sideBySide(kind, name, expect) {
    const path = `both/${name}-${kind.toLowerCase()}`;
    const target = workload(kind, path);
    const settled = () =>
      until('the controller', async () => {
        const { metadata, status } = await cluster.client.get(target);
        return status.observedGeneration === metadata.generation;
      });
    const answer = async (side, args) => {
      const [command, rest] = args[0] === 'rollout' ? [args.slice(0, 2), args.slice(2)] : [[args[0]], args.slice(1)];
      const subject = `${kind}/${target.metadata.name}`;
      const { code, stdout, stderr } = await side.kubectl([...command, subject, ...rest, '-n', 'both'], {
        check: false,
      });
      return `${code} ${stdout}${stderr}`.replace(/pod-template-hash=\w+/, 'pod-template-hash=HASH');
    };
    return {
      apply: async (tag, spec?) => {
        await Promise.all([hub, cluster].map((side) => applyAll(side, version(kind, path, tag, spec))));
        await settled();
      },
      kubectl: async (...args) => {
        const [onHub, onCluster] = await Promise.all([hub, cluster].map((side) => answer(side, args)));
        expect(onHub).toBe(onCluster);
        await settled();
        expect(imageOf(await hub.client.get(target))).toBe(imageOf(await cluster.client.get(target)));
        return onHub;
      },
      /** A cluster trims its history a little after it has observed a change. */
      history: async () => {
        const onHub = await answer(hub, ['rollout', 'history']);
        await expect.poll(() => answer(cluster, ['rollout', 'history']), { timeout: 15_000 }).toBe(onHub);
        return onHub.match(/^\d+ {2}.*/gm)?.map((line) => line.replace(/ +/, ' '));
      },
    };
  }

  it.for(KINDS)('lists, undoes and renumbers the versions of a %s as a cluster does', async (kind, { expect }) => {
    const { apply, kubectl, history } = sideBySide(kind, 'undo', expect);
    await apply(1);
    expect(await kubectl('rollout', 'undo')).toMatch(/^1 error: no (rollout history|last revision)/);
    await apply(2);
    await apply(3);
    expect(await history()).toEqual(['1 <none>', '2 to 2', '3 to 3']);
    expect(await kubectl('rollout', 'history', '--revision=2')).toContain('app:2');
    expect(await kubectl('rollout', 'undo', '--dry-run=server')).toContain('server dry run');
    expect(await kubectl('rollout', 'undo', '--to-revision=3')).toContain('skipped rollback');
    expect(await kubectl('rollout', 'undo', '--to-revision=9')).toContain('unable to find');
    await kubectl('rollout', 'undo');
    await kubectl('rollout', 'undo');
    expect(await history()).toEqual(['1 <none>', '4 to 2', '5 to 3']);
    await kubectl('rollout', 'undo', '--to-revision=1');
    await apply(2);
    expect(await history()).toEqual(['5 to 3', '6 <none>', '7 to 2']);
    await apply(2, { revisionHistoryLimit: 1 });
    await kubectl('annotate', '--overwrite', `${CAUSE}=later`);
    expect(await history()).toEqual(['6 <none>', kind === 'Deployment' ? '7 later' : '7 to 2']);
  });

  it.for(KINDS)('leaves an undone %s with the field conflicts that a cluster does', async (kind, { expect }) => {
    const { kubectl } = sideBySide(kind, 'owners', expect);
    const path = `both/owners-${kind.toLowerCase()}`;
    const apply = async (tag) => {
      const options = { input: JSON.stringify(version(kind, path, tag)), check: false };
      const [onHub, onCluster] = await Promise.all(
        [hub, cluster].map((side) =>
          side.kubectl(['apply', '--server-side', '--field-manager=ci', '-f', '-'], options),
        ),
      );
      expect(onHub.stderr).toBe(onCluster.stderr);
      await kubectl('get', '-o', 'name');
      return onHub.stderr;
    };
    for (const tag of [2, 3]) expect(await apply(tag)).toBe('');
    await kubectl('rollout', 'undo');
    expect(await apply(4)).toMatch(/conflicts? with "kubectl"[^]*\.image/);
  });

  it('makes one version of the edits of a pause, and refuses an undo', async ({ expect }) => {
    const { apply, kubectl, history } = sideBySide('Deployment', 'pause', expect);
    await apply(1, { paused: true });
    expect(await history()).toBeUndefined();
    for (const tag of [1, 2]) await apply(tag);
    for (const tag of [3, 2, 4]) await apply(tag, { paused: true });
    expect(await history()).toEqual(['1 <none>', '2 to 2']);
    expect(await kubectl('rollout', 'undo')).toContain('cannot rollback a paused deployment');
    await kubectl('rollout', 'resume');
    expect(await history()).toEqual(['1 <none>', '2 to 2', '3 to 4']);
  });
});

describe('workload history', () => {
  it('takes an undo to the cluster with only what the author wrote, and is itself sent by no feed', async () => {
    const feeds = [{ kind: '*' }, { apiVersion: 'apps/v1', kind: 'ReplicaSet', namespace: 'sent' }];
    await populate('sent', subscription('sent/all', feeds));
    const sent = async (kind) => {
      const live = await find(cluster, workload(kind, 'sent/web'));
      return [imageOf(live), live?.metadata.managedFields.find(({ manager }) => manager === 'umbra').fieldsV1];
    };
    for (const kind of KINDS) {
      // The first version had the same image as the next will, and must not be taken for it.
      await expect.poll(() => sent(kind)).toContain('app:2');
      await applyAll(hub, version(kind, 'sent/web', 1));
      await expect.poll(() => sent(kind)).toContain('app:1');
      const before = await sent(kind);
      await hub.kubectl(['set', 'image', `${kind}/web`, 'main=app:3', '-n', 'sent']);
      await expect.poll(() => sent(kind)).toContain('app:3');
      await hub.kubectl(['rollout', 'undo', `${kind}/web`, '-n', 'sent']);
      await expect.poll(() => sent(kind)).toEqual(before);
    }
    await reaches(hub, subscription('sent/all', []), 'Ready');
    const managed = ['get', 'rs,controllerrevisions', '-n', 'sent', '-l', 'umbra.dev/managed', '-o', 'name'];
    const onHub = await names('sent');
    expect(onHub).toHaveLength(9);
    expect((await cluster.kubectl(managed)).stdout.split('\n').filter((name) => onHub.includes(name))).toEqual([]);

    const rollout = (...args) => hub.kubectl(['rollout', 'status', 'deploy/web', '-n', 'sent', ...args]);
    expect((await rollout('--revision=5')).stdout).toContain('successfully rolled out');
    await expect(rollout('--revision=4')).rejects.toThrow('different from the running revision (5)');
    const { stdout } = await hub.kubectl(['describe', 'deploy/web', '-n', 'sent']);
    expect(stdout).toMatch(
      /OldReplicaSets: +web-\w+ .*, web-\w+ .*\nNewReplicaSet: +web-\w+ \(0\/0 replicas created\)/,
    );
  });

  it('starts anew in a Deployment that is made from an export', async () => {
    await populate('exported', namespace('imported'), subscription('exported/all', [{ kind: '*' }]));
    await reaches(hub, subscription('exported/all', []), 'Ready');
    const { items } = JSON.parse((await hub.kubectl(['get', 'deploy,rs', '-n', 'exported', '-o', 'json'])).stdout);
    for (const { metadata } of items) metadata.namespace = 'imported';
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    const { stderr } = await hub.kubectl(['apply', '-f', '-'], { input });
    expect(stderr).toContain('deployment.kubernetes.io/revision was not stored');
    // The copied ReplicaSets name an owner that is not in their namespace, so they are collected.
    await expect.poll(() => names('imported')).toHaveLength(1);
    const { stdout } = await hub.kubectl(['rollout', 'history', 'deploy/web', '-n', 'imported']);
    expect(stdout.match(/^\d+/gm)).toEqual(['1']);
  });

  it('stands in the way of no bulk delete', async () => {
    await populate('bulk', workload('ReplicaSet', 'bulk/own'));
    const { stderr } = await hub.kubectl(['delete', 'rs,controllerrevisions', '--all', '-n', 'bulk', '--timeout=20s']);
    expect(stderr).toMatch(/replicaset web-\w+ was not deleted: it is part of the history of Deployment web/);
    expect(await names('bulk')).toEqual(Array(6).fill(expect.stringContaining('/web-')));
    await hub.kubectl(['delete', 'all', '--all', '-n', 'bulk', '--timeout=20s']);
    expect(await names('bulk')).toEqual([]);

    await populate('bulk');
    await hub.kubectl(['delete', 'rs,controllerrevisions', '-l', 'app=web', '-n', 'bulk', '--timeout=20s']);
    for (const [at, cascade] of ['background', 'foreground', 'orphan'].entries())
      await hub.kubectl(['delete', KINDS[at], 'web', '-n', 'bulk', `--cascade=${cascade}`, '--timeout=20s']);
    expect(await names('bulk')).toEqual([]);

    await populate('bulk');
    await hub.kubectl(['delete', 'namespace', 'bulk', '--timeout=20s']);
    expect(await names('bulk')).toEqual([]);
  });

  it('is shown to viewers, undone by editors, and hidden from others', async () => {
    const roles = { viewer: ['view', 'team'], editor: ['edit', 'team'], stranger: ['edit', 'other'] };
    const grants = Object.entries(roles).map(([user, [role, ns]]) => grant(user, user, { role, namespaces: [ns] }));
    await populate('team', ...grants);
    const [viewer, editor, stranger] = await Promise.all(Object.keys(roles).map((user) => logIn(hub, user)));
    const rollout = (access, verb) =>
      access.kubectl(['rollout', verb, 'deploy/web', 'sts/web', 'ds/web', '-n', 'team']);
    expect((await rollout(viewer, 'history')).stdout.match(/^2 +to 2/gm)).toHaveLength(3);
    await expect(rollout(viewer, 'undo')).rejects.toThrow('cannot patch');
    expect((await rollout(editor, 'undo')).stdout.match(/rolled back/g)).toHaveLength(3);
    await expect(names('team', 'rs', stranger)).rejects.toThrow('Forbidden');
    await expect(stranger.kubectl(['get', 'controllerrevisions', '-A'])).rejects.toThrow('Forbidden');
    expect(await names('other', undefined, stranger)).toEqual([]);
  });

  it('lets Helm 3 wait for a Deployment, and uninstall it', async () => {
    const chart = temporaryFolder('chart');
    onTestFinished(chart.remove);
    mkdirSync(join(chart.path, 'templates'));
    const write = (name, content) => writeFileSync(join(chart.path, name), JSON.stringify(content));
    write('Chart.yaml', { apiVersion: 'v2', name: 'web', version: '1.0.0' });
    write('templates/web.yaml', deployment('web'));
    await applyAll(hub, namespace('helm'), subscription('helm/all', [{ kind: '*' }]));

    // The cluster has no node, so its pod is ready only once this test has said so.
    let ended = false;
    const install = hub.helm3(['install', 'web', chart.path, '-n', 'helm', '--wait', '--timeout=40s']);
    void install.finally(() => (ended = true)).catch(() => undefined);
    const current = async () => (await hub.client.list(replicaSets('helm'))).items[0];
    await expect.poll(async () => (await current())?.status).toMatchObject({ replicas: 1, readyReplicas: 0 });
    expect(ended).toBe(false);
    const [pod] = await names('helm', 'pods', cluster);
    const ready = JSON.stringify({ status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] } });
    await cluster.kubectl(['patch', pod, '-n', 'helm', '--subresource=status', '-p', ready]);
    await install;
    expect((await hub.kubectl(['get', 'rs', '-n', 'helm'])).stdout).toMatch(/^web-\w+ +1\/1 +1 +1\/1 /m);

    await hub.helm3(['uninstall', 'web', '-n', 'helm', '--wait', '--timeout=20s']);
    expect(await names('helm')).toEqual([]);
  });

  it('is shared by replicas at once', async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    const a = await startHub({ store: postgres.url });
    onTestFinished(() => a.stop());
    const b = await startHub({
      store: postgres.url,
      flags: ['--encryption-key-file', join(a.dataDir, 'encryption.key')],
    });
    onTestFinished(() => b.stop());
    await applyAll(a, version('Deployment', 'default/web', 1));
    await Promise.all([2, 3, 4, 5].map((tag) => applyAll(tag % 2 ? a : b, version('Deployment', 'default/web', tag))));
    await applyAll(a, version('Deployment', 'default/web', 1), version('Deployment', 'default/web', 6));
    await b.kubectl(['rollout', 'undo', 'deploy/web']);
    expect(imageOf(await a.client.get(deployment('default/web')))).toBe('app:1');
    const { stdout } = await a.kubectl(['rollout', 'history', 'deploy/web']);
    expect(stdout.match(/^\d+/gm)).toEqual(['2', '3', '4', '5', '7', '8']);
  });

  it('is the same after a restart', async () => {
    await populate('restart');
    const read = async () =>
      (await hub.kubectl(['get', 'rs,controllerrevisions', '-n', 'restart', '-o', 'yaml'])).stdout;
    const before = await read();
    await hub.restart();
    expect(before).toContain('app:1');
    expect(await read()).toBe(before);
  });
});
