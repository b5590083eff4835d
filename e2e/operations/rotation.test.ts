import { randomBytes } from 'node:crypto';
import { copyFileSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@umbra/client';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  canRunRelease,
  commandLine,
  find,
  manifest,
  reaches,
  RELEASES,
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
const IDENTITY = manifest('v1', 'Secret', 'umbra-system/umbra-agent');

describe.each(Object.keys(ALL_STORES))('rotation on %s', (storeName) => {
  // `a` has the agents. `b` is another replica, where the store can have one. The agent of `away` is offline throughout.
  let store, a, b, hubs, near, away, agent, absent, keyFile;
  const valueIn = async (cluster) => atob((await find(cluster, secret('app')))?.data.key ?? '');
  const doctor = async (access) => (await access.umbra(['doctor'], { check: false })).stdout;

  /** A copy of the administrator's kubeconfig as it is now. */
  function keptKubeconfig(name) {
    const path = join(a.dataDir, name);
    copyFileSync(a.kubeconfig, path);
    return { path, ...commandLine(path, a.dataDir) };
  }

  /** Writes and reads on a new connection each time, until the returned function is called. That gives the failures. */
  function keepUsing(path) {
    const failures = [];
    let [isRunning, rounds] = [true, 0];
    const loop = (async () => {
      for (; isRunning; rounds++) {
        const client = Client.fromKubeconfig({ path });
        await applyAll({ client }, secret('busy', String(rounds))).catch((error) => failures.push(error.message));
        client.close();
      }
    })();
    return async () => {
      isRunning = false;
      await loop;
      expect(rounds).toBeGreaterThan(1);
      return failures;
    };
  }

  beforeAll(async () => {
    const bare = () => startCluster({ controllers: false });
    [store, near, away] = await Promise.all([ALL_STORES[storeName](), bare(), bare()]);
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
  });
  afterAll(async () => {
    for (const running of [agent, absent, b, a]) await running?.stop();
    await Promise.all([near, away, store].map((running) => running?.stop()));
  });

  function keptCa() {
    copyFileSync(a.caFile, join(a.dataDir, 'first-ca.crt'));
    return join(a.dataDir, 'first-ca.crt');
  }

  it('of the key survives a kill, and then runs under load and changes nothing in a cluster', async () => {
    const before = await find(near, secret('app'));
    for (const suffix of [2, 3]) writeFileSync(`${keyFile}.${suffix}`, randomBytes(32).toString('base64'));
    const rotate = (suffix, options?) => a.umbra(['rotate', 'key', '--to', `encryption.key.${suffix}`], options);
    const { resourceVersion } = await a.client.list(SECRETS);
    const cut = rotate(2, { check: false });
    // The kill follows the first value that is sealed again. The store's own tests stop a rotation after each write.
    await a.client.watch(SECRETS, { resourceVersion }).next();
    await a.kill();
    await cut;
    await a.restart();
    console.log('DBG', await doctor(a));

    const stop = keepUsing(hubs.at(-1).kubeconfig);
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

  it('of the CA refuses no request, retires old credentials, and lets the absent agent back', async () => {
    await until('the agent is connected', async () =>
      /^near +Ready/m.test((await a.kubectl(['get', 'clusters'])).stdout),
    );
    const old = keptKubeconfig('old.kubeconfig');
    let stop = keepUsing(old.path);
    await old.umbra(['rotate', 'ca', 'start']);
    await old.kubectl(['get', 'clusters']);
    expect(await doctor(old)).toContain('The old CA is still accepted');
    const lockout = await old.umbra(['rotate', 'ca', 'finish', '--yes'], { check: false });
    expect(lockout.stderr).toContain('would void your own certificate');
    expect(await stop()).toEqual([]);

    const fresh = keptKubeconfig('fresh.kubeconfig');
    stop = keepUsing(fresh.path);
    await fresh.umbra(['rotate', 'ca', 'finish', '--yes']);
    await fresh.kubectl(['get', 'clusters']);
    expect(await stop()).toEqual([]);
    for (const hub of hubs) {
      await expect.poll(() => readFileSync(hub.caFile, 'utf8').match(/BEGIN/g)).toHaveLength(1);
      const { stderr } = await old.kubectl(['get', '--raw=/api', `--server=${hub.url}`, '--insecure-skip-tls-verify'], {
        check: false,
      });
      expect(stderr).toMatch(/retired|logged in/);
      // Through `b`, this crosses a connection between replicas.
      await hub.kubectl(['get', '--raw', '/clusters/near/proxy/version']);
    }
    await expect(a.client.get(APP)).rejects.toThrow('from a CA that has been retired');

    const trusted = async (cluster) => atob((await find(cluster, IDENTITY)).data['rotated-ca.crt'] ?? '');
    await expect.poll(() => trusted(near)).toBe(readFileSync(a.caFile, 'utf8'));
    const client = Client.fromKubeconfig({ path: fresh.path });
    a.client.get = client.get.bind(client);
    await applyAll({ client }, secret('app', 'two'));
    await Promise.all([absent.restart(), agent.kill('SIGTERM').then(() => agent.restart())]);
    await applyAll({ client }, secret('app', 'three'));
    await expect.poll(() => Promise.all([near, away].map(valueIn))).toEqual(['three', 'three']);
    if (b) expect(await trusted(away)).toBe(await trusted(near));
    client.close();
  });
});
