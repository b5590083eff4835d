import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  canRunPods,
  configMap,
  deployment,
  find,
  manifest,
  namespace,
  startFleet,
  subscription,
  temporaryFolder,
} from '../harness/index.js';

describe.runIf(canRunPods())('Helm against the hub', () => {
  let fleet, hub, chart;
  const web = (ns = 'shop') => deployment(`${ns}/web`);
  const helm = (args, options?) => hub.helm([...args, '-n', 'shop'], options);
  const live = (ns?) => Promise.all(fleet.clusters.map((cluster) => find(cluster, web(ns))));
  const expectReady = async (greeting, ns?) => {
    for (const { spec, status, metadata } of await live(ns)) {
      expect(spec.template.spec.containers[0].env[0].value).toBe(greeting);
      expect(status).toMatchObject({
        observedGeneration: metadata.generation,
        replicas: 1,
        updatedReplicas: 1,
        availableReplicas: 1,
      });
    }
  };

  beforeAll(async () => {
    fleet = await startFleet({ clusters: 2, nodes: true });
    ({ hub } = fleet);
    chart = temporaryFolder('chart');
    mkdirSync(join(chart.path, 'templates'));
    const files = {
      'Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0' },
      'values.yaml': { greeting: 'one', pool: 'linux' },
      'templates/settings.yaml': configMap('settings', { greeting: '{{ .Values.greeting }}' }),
      'templates/service.yaml': manifest('v1', 'Service', 'web', {
        spec: { selector: { app: 'web' }, ports: [{ port: 80 }] },
      }),
      'templates/web.yaml': deployment('web', {
        container: { env: [{ name: 'GREETING', value: '{{ .Values.greeting }}' }] },
        pod: { nodeSelector: { 'kubernetes.io/os': '{{ .Values.pool }}' } },
      }),
    };
    for (const [name, content] of Object.entries(files))
      writeFileSync(join(chart.path, name), JSON.stringify(content, undefined, 2));
    for (const ns of ['shop', 'old']) await applyAll(hub, namespace(ns), subscription(`${ns}/all`, [{ kind: '*' }]));
  });
  afterAll(async () => {
    chart?.remove();
    await fleet?.stop();
  });

  it('ends install --wait only when both clusters are ready, and keeps the release on the hub', async () => {
    await helm(['install', 'web', chart.path, '--wait', '--timeout=90s']);
    await expectReady('one');
    expect((await hub.kubectl(['get', 'secrets', '-n', 'shop', '-o', 'name'])).stdout).toBe(
      'secret/sh.helm.release.v1.web.v1\n',
    );
    for (const { kubectl } of fleet.clusters)
      expect((await kubectl(['get', 'secrets', '-n', 'shop', '-o', 'name'])).stdout).toBe('');
  });

  it('upgrades and rolls back', async () => {
    await helm(['upgrade', 'web', chart.path, '--set', 'greeting=two', '--wait', '--timeout=90s']);
    await expectReady('two');
    await helm(['rollback', 'web', '1', '--wait', '--timeout=90s']);
    await expectReady('one');
  });

  it('fails --wait when one cluster cannot start the pods', async () => {
    const [c1, c2] = fleet.clusters;
    await c2.kubectl(['cordon', '-l', 'kubernetes.io/os=linux']);
    const { code, stderr } = await helm(
      ['upgrade', 'web', chart.path, '--set', 'greeting=three', '--wait', '--timeout=6s'],
      { check: false },
    );
    expect([code, stderr]).toEqual([1, expect.stringMatching(/Deployment.*web/)]);
    await c1.kubectl(['rollout', 'status', 'deploy/web', '-n', 'shop']);
    expect((await hub.client.get(web())).status.conditions[1].message).toMatch(/c2/);
    await c2.kubectl(['uncordon', '-l', 'kubernetes.io/os=linux']);
  });

  it('uninstalls from both clusters', async () => {
    await helm(['uninstall', 'web', '--wait']);
    await expect.poll(live).toEqual([undefined, undefined]);
  });

  it('ends --wait in Helm 3 only when both clusters are ready, and fails it when one is not', async () => {
    const helm3 = (args, options?) => hub.helm3([...args, 'web', chart.path, '-n', 'old', '--wait'], options);
    await helm3(['install', '--timeout=90s']);
    await expectReady('one', 'old');
    await helm3(['upgrade', '--set', 'greeting=two', '--timeout=90s']);
    await expectReady('two', 'old');

    const [, c2] = fleet.clusters;
    await c2.kubectl(['cordon', '-l', 'kubernetes.io/os=linux']);
    const { code, stderr } = await helm3(['upgrade', '--set', 'greeting=three', '--timeout=6s'], { check: false });
    await c2.kubectl(['uncordon', '-l', 'kubernetes.io/os=linux']);
    expect([code, stderr]).toEqual([1, expect.stringContaining('deadline exceeded')]);
  });

  it('installs and uninstalls in one cluster, through the proxy', async () => {
    const proxied = (args) => hub.helm([...args, '--kube-apiserver', `${hub.url}/clusters/c1/proxy`, '-n', 'direct']);
    await proxied(['install', 'web', chart.path, '--create-namespace', '--wait', '--timeout=90s']);
    expect((await live('direct')).map((found) => found?.status.availableReplicas)).toEqual([1, undefined]);
    await proxied(['uninstall', 'web', '--wait']);
    expect(await live('direct')).toEqual([undefined, undefined]);
  });
});
