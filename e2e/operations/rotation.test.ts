import { randomBytes, randomUUID } from 'node:crypto';
import { copyFileSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@umbra/client';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  builtProgram,
  canRunRelease,
  commandLine,
  find,
  manifest,
  reaches,
  RELEASES,
  run,
  startAgent,
  startCluster,
  startHub,
  subscription,
  until,
} from '../harness/index.js';
import { ALL_STORES } from './stores.js';

const secret = (name, value = 'one') => manifest('v1', 'Secret', `default/${name}`, { data: { key: btoa(value) } });
const SECRETS = { apiVersion: 'v1', kind: 'Secret', namespace: 'default' };
const APP = subscription('default/app', [secret('app')]);
const NEAR_VERSION = '/clusters/near/proxy/version';
const IDENTITY = manifest('v1', 'Secret', 'umbra-system/umbra-agent');

// Most of the time goes in waiting for leases, so the stores are tested side by side.
describe.concurrent.each(Object.keys(ALL_STORES))('rotation on %s', (storeName) => {
  // `a` has the agents. `b` is another replica, where the store can have one. The agent of `away` is offline throughout.
  let store, a, b, hubs, near, away, agent, absent, keyFile;
  const valueIn = async (cluster) => atob((await find(cluster, secret('app')))?.data.key ?? '');
  const umbraHub = (...args) => run(process.execPath, [builtProgram('umbra-hub'), ...args]);
  const doctor = async (access) => (await access.umbra(['doctor'], { check: false })).stdout;

  /** A copy of the administrator's kubeconfig as it is now. */
  function keptKubeconfig(name) {
    const path = join(a.dataDir, name);
    copyFileSync(a.kubeconfig, path);
    return { path, ...commandLine(path, a.dataDir) };
  }

  /**
   * Writes on a new connection each time, until the returned function is called. That gives the failures. However
   * quick the work in between is, one write has ended before it, and one begins after it.
   */
  async function keepUsing(path) {
    const failures = [];
    let isRunning = true;
    const write = async () => {
      const client = Client.fromKubeconfig({ path });
      await applyAll({ client }, secret('busy', randomUUID())).catch((error) => failures.push(error.message));
      client.close();
    };
    await write();
    const loop = (async () => {
      while (isRunning) await write().then(() => sleep(50));
      await write();
    })();
    return async () => {
      isRunning = false;
      await loop;
      return failures;
    };
  }

  beforeAll(async () => {
    const bare = () => startCluster({ controllers: false });
    [near, away] = await Promise.all([bare(), bare()]);
    // A cluster that runs anyway holds the custom resources.
    const hosted = { url: `crd:${away.kubeconfig}?namespace=default`, stop: () => undefined };
    store = storeName === 'custom resources' ? hosted : await ALL_STORES[storeName]();
    a = await startHub({ store: store.url });
    keyFile = join(a.dataDir, 'encryption.key');
    b = store.url && (await startHub({ store: store.url, flags: ['--encryption-key-file', keyFile] }));
    hubs = b ? [a, b] : [a];
    const release = !b && (await canRunRelease(RELEASES[0])) ? RELEASES[0] : undefined;
    [agent, absent] = await Promise.all([
      startAgent({ hub: a, cluster: near, name: 'near' }),
      // The hub rewrites its own ca.crt, and an agent elsewhere has only the copy that it was given.
      startAgent({ hub: { ...a, caFile: keptCa() }, cluster: away, name: 'away', release }),
    ]);
    await applyAll(a, secret('app'), APP);
    await Promise.all(Array.from({ length: 100 }, (_, at) => applyAll(a, secret(`other-${at}`))));
    await reaches(a, APP, 'Ready', 'Healthy');
    await absent.kill('SIGTERM');
    await umbraHub('backup', join(a.dataDir, 'first.backup'), '--store', store.url ?? `sqlite:${a.dataDir}/umbra.db`);
    copyFileSync(keyFile, join(a.dataDir, 'first.key'));
  });
  afterAll(async () => {
    for (const running of [agent, absent, b, a]) await running?.stop();
    await Promise.all([near, away, store].map((running) => running?.stop()));
  });

  function keptCa() {
    copyFileSync(a.caFile, join(a.dataDir, 'first-ca.crt'));
    return join(a.dataDir, 'first-ca.crt');
  }

  it.sequential('of the key survives a kill, and then runs under load and changes nothing in a cluster', async () => {
    const before = await find(near, secret('app'));
    for (const suffix of [2, 3]) writeFileSync(`${keyFile}.${suffix}`, randomBytes(32).toString('base64'));
    const rotate = (suffix, options?) => a.umbra(['rotate', 'key', '--to', `encryption.key.${suffix}`], options);
    const { resourceVersion } = await a.client.list(SECRETS);
    const cut = rotate(2, { check: false });
    // The kill follows the first value that is sealed again. The store's own tests stop a rotation after each write.
    for await (const { type, object } of a.client.watch(SECRETS, { resourceVersion })) {
      if (type !== 'MODIFIED' || !object.metadata.name.startsWith('other-')) continue;
      await a.kill();
      break;
    }
    await cut;
    await a.restart();

    const stop = await keepUsing(hubs.at(-1).kubeconfig);
    expect((await rotate(3)).stdout).toMatch(/encrypted with encryption.key.3 alone; \d{3} values changed/);
    expect(await stop()).toEqual([]);
    expect(await doctor(a)).toMatch(/^store +ok/m);

    rmSync(`${keyFile}.2`);
    renameSync(`${keyFile}.3`, keyFile);
    await hubs.at(-1).kill('SIGTERM');
    await hubs.at(-1).restart();
    const { items } = await hubs.at(-1).client.list(SECRETS);
    expect(items.filter(({ data }) => atob(data.key) === 'one')).toHaveLength(101);
    expect((await a.client.get(APP)).status.revision).toBe(1);
    expect((await find(near, secret('app'))).metadata.resourceVersion).toBe(before.metadata.resourceVersion);
  });

  it.sequential('of the CA refuses no request, retires old credentials, and lets the absent agent back', async () => {
    await until('the agent has found the restarted hub', () => a.kubectl(['get', '--raw', NEAR_VERSION]));
    const old = keptKubeconfig('old.kubeconfig');
    let stop = await keepUsing(old.path);
    await old.umbra(['rotate', 'ca', 'start']);
    await old.kubectl(['get', 'clusters']);
    expect(await doctor(old)).toContain('The old CA is still accepted');
    const lockout = await old.umbra(['rotate', 'ca', 'finish', '--yes'], { check: false });
    expect(lockout.stderr).toContain('would void your own certificate');
    expect(await stop()).toEqual([]);

    const fresh = keptKubeconfig('fresh.kubeconfig');
    stop = await keepUsing(fresh.path);
    await fresh.umbra(['rotate', 'ca', 'finish', '--yes']);
    await fresh.kubectl(['get', 'clusters']);
    expect(await stop()).toEqual([]);
    for (const hub of hubs) {
      await until('the old CA is gone', () => readFileSync(hub.caFile, 'utf8').match(/BEGIN/g).length === 1);
      const { stderr } = await old.kubectl(['get', '--raw=/api', `--server=${hub.url}`, '--insecure-skip-tls-verify'], {
        check: false,
      });
      expect(stderr).toMatch(/retired|logged in/);
      // Through `b`, this crosses a connection between replicas.
      await hub.kubectl(['get', '--raw', NEAR_VERSION]);
    }
    await expect(a.client.get(APP)).rejects.toThrow('from a CA that has been retired');

    const trusted = async (cluster) => atob((await find(cluster, IDENTITY)).data['rotated-ca.crt'] ?? '');
    await until(
      'the agent trusts the new CA alone',
      async () => (await trusted(near)) === readFileSync(a.caFile, 'utf8'),
    );
    // The harness tells that an agent has started by asking with `a.client`, whose certificate is now void.
    const client = Client.fromKubeconfig({ path: fresh.path });
    a.client.get = client.get.bind(client);
    await applyAll({ client }, secret('app', 'two'));
    await Promise.all([absent.restart(), agent.kill('SIGTERM').then(() => agent.restart())]);
    await applyAll({ client }, secret('app', 'three'));
    for (const cluster of [near, away])
      await until('the edit arrives', async () => (await valueIn(cluster)) === 'three');
    if (b) expect(await trusted(away)).toBe(await trusted(near));
    client.close();
  });

  if (storeName === 'SQLite')
    it.sequential('leaves an earlier backup usable, with a new token for the agent', async () => {
      await Promise.all([a.kill('SIGTERM'), agent.kill('SIGTERM'), absent.kill('SIGTERM')]);
      renameSync(join(a.dataDir, 'first.key'), `${keyFile}.1`);
      const [dataDir, flags] = [join(a.dataDir, 'restored'), ['--encryption-key-file', keyFile]];
      await umbraHub('restore', join(a.dataDir, 'first.backup'), '--data-dir', dataDir, ...flags);
      b = await startHub({ dataDir, port: a.port, flags });
      const token = (await b.umbra('token create --join --cluster-id near -o token'.split(' '))).stdout.trim();
      await agent.stop();
      agent = await startAgent({ hub: b, cluster: near, name: 'near', token });
      await until(
        'it holds',
        async () => (await b.client.get(manifest('umbra.dev/v1alpha1', 'Cluster', 'near'))).status.hold,
      );
      await b.umbra(['accept', '--yes', '--cluster-id', 'near']);
      await until('the backup is in force', async () => (await valueIn(near)) === 'one');
      expect((await find(near, IDENTITY)).data).not.toHaveProperty(['rotated-ca.crt']);
    });
});
