import { rmSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { busyboxImage } from '../harness/image.js';
import {
  applyAll,
  builtProgram,
  canRunPods,
  canRunRelease,
  conditionOf,
  deployment,
  find,
  manifest,
  RELEASES,
  run,
  startAgent,
  startCluster,
  startHub,
  temporaryFolder,
  tool,
  until,
} from '../harness/index.js';
import { transcriptOf } from './transcript.js';

const PAGE = transcriptOf(fileURLToPath(new URL('../../docs/recipes.md', import.meta.url)));
const [release] = RELEASES;
const [web, legacy] = [deployment('shop/web'), deployment('default/legacy')];
const PRELUDE = `exec 2>&1; set -o pipefail
  kubectl() { if [ "$1" = umbra ]; then shift; node "$PLUGIN" "$@"; else command kubectl "$@"; fi; }
  umbra-hub() { node "$HUB" "$@"; }`;

// Each recipe starts where the last one ended. What the page says in prose is done here between its commands.
describe.runIf(canRunPods() && (await canRunRelease(release)))('the recipe', { timeout: 300_000 }, () => {
  let folder, dataDir, hub, c1, c2, agent, newAgent;
  const recordOf = (name) => hub.client.get(manifest('umbra.dev/v1alpha1', 'Cluster', name));
  const podsIn = async ({ client }, namespace) =>
    (await client.list({ apiVersion: 'v1', kind: 'Pod', namespace })).items.map(({ metadata }) => metadata.uid).sort();
  const refusal = async (line) => (await hub.umbra(line.split(' '), { check: false })).stderr;

  /** Runs a recipe's commands up to the one that has `text`, or else to its end. */
  async function follow(heading, text?) {
    const PATH = [dirname(await tool('kubectl')), process.env.PATH].join(delimiter);
    const programs = { PLUGIN: builtProgram('kubectl-umbra'), HUB: builtProgram('umbra-hub') };
    const env = {
      PATH,
      ...programs,
      KUBECONFIG: hub.kubeconfig,
      KUBECACHEDIR: join(folder.path, 'cache'),
      KUBERC: 'off',
    };
    for (let step; (step = PAGE.get(heading).shift());) {
      const options = { env, cwd: folder.path, check: false, timeoutMs: 240_000 };
      const { code, stdout } = await run('bash', ['-c', `${PRELUDE}\n${step.command}`], options);
      expect(code, `${step.command}\n${stdout}`).toBe(step.fails ? 1 : 0);
      expect(stdout, step.command).toMatch(step.output);
      if (text && step.command.includes(text)) return;
    }
  }

  beforeAll(async () => {
    folder = temporaryFolder('recipes');
    dataDir = join(folder.path, 'umbra-data');
    [c1, c2, hub] = await Promise.all([
      startCluster({ nodes: true }),
      startCluster({ nodes: true }),
      startHub({ release, dataDir }),
    ]);
    const image = { ...(await busyboxImage(join(folder.path, 'busybox'))), name: 'docker.io/library/busybox:1.37' };
    await Promise.all([c1.loadImage(image), c2.loadImage(image), applyAll(c1, legacy)]);
    agent = await startAgent({ hub, cluster: c1, name: 'c1', labels: { env: 'prod' }, release });
  });
  afterAll(async () => {
    for (const running of [agent, newAgent, hub]) await running?.stop();
    await Promise.all([c1?.stop(), c2?.stop()]);
    folder?.remove();
  });

  it('upgrades the hub and its agents', async () => {
    const recipe = 'Upgrade the hub and its agents';
    await follow(recipe, 'backup');
    await hub.stop();
    hub = await startHub({ dataDir, port: hub.port });
    await until('the old agent is back', async () => (await recordOf('c1')).status.missingAbilities);
    await follow(recipe, 'get clusters');
    await agent.stop();
    agent = await startAgent({ hub, cluster: c1, name: 'c1' });
    await until('the new agent is there', async () => !(await recordOf('c1')).status.missingAbilities);
    await follow(recipe);
  });

  it('brings in a team', async () => {
    await follow('Bring in a team');
    expect((await find(c1, web)).status.readyReplicas).toBe(2);
    const { stdout } = await hub.umbra(['doctor', '--kubeconfig', join(folder.path, 'alice.kubeconfig')], {
      check: false,
    });
    expect(stdout).toMatch(/^hub +error: .*no Grant.*\n +Use an administrator's[^]*^store +not checked/m);
  });

  it('adopts a running cluster, and restarts no pod', async () => {
    await until('it runs', async () => (await find(c1, legacy)).status.readyReplicas);
    const pods = await podsIn(c1, 'default');
    await follow('Adopt a running cluster');
    expect(await podsIn(c1, 'default')).toEqual(pods);
    await hub.kubectl(['label', 'deploy/legacy', 'managed=yes']);
    await expect.poll(async () => (await find(c1, legacy)).metadata.labels?.managed).toBe('yes');
  });

  it('replaces a cluster, and its work is ready in the new one before it leaves the old', async () => {
    const recipe = 'Replace a cluster';
    await follow(recipe, 'cordon');
    newAgent = await startAgent({ hub, cluster: c2, name: 'c2' });
    await follow(recipe, '--dry-run');
    expect(await refusal('cluster label c2 env=dev')).toContain('add --overwrite');
    expect(await refusal('cluster drain c1')).toContain('add --yes');
    expect(await refusal('cluster retire c1 --yes')).toContain('--workloads');

    // While c2 has nowhere to put a pod, the drain waits and c1 keeps its own.
    await c2.kubectl(['cordon', '--selector', 'kubernetes.io/os']);
    expect(await refusal('cluster drain c1 --yes --timeout 2s')).toMatch(
      /shop\/web +it is not yet ready in c2\n.*not drained yet/,
    );
    expect((await find(c1, web)).status.readyReplicas).toBe(1);
    await c2.kubectl(['uncordon', '--selector', 'kubernetes.io/os']);
    await follow(recipe, 'drain c1 --yes');
    expect([await find(c1, web), (await find(c2, web)).status.readyReplicas]).toEqual([undefined, 2]);

    const roles = async () => (await c1.kubectl(['get', 'rolebindings', '-n', 'shop', '-o', 'name'])).stdout;
    expect(await roles()).not.toBe('');
    await follow(recipe);
    expect([await roles(), (await find(c1, legacy)).status.readyReplicas]).toEqual(['', 1]);
    await expect.poll(() => agent.logs()).toContain('the Cluster was deleted');
  });

  it('recovers from a lost hub, and restarts no pod', async () => {
    const recipe = 'Recover from a lost hub';
    await follow(recipe, 'saved.key');
    await hub.kubectl(['scale', 'deploy/web', '-n', 'shop', '--replicas', '3']);
    await until('it is scaled', async () => (await find(c2, web)).status.readyReplicas === 3);
    const pods = await podsIn(c2, 'shop');
    await hub.kill();
    await hub.stop();
    rmSync(dataDir, { recursive: true });
    await follow(recipe, 'restore');
    hub = await startHub({ dataDir, port: hub.port, flags: ['--encryption-key-file', join(folder.path, 'saved.key')] });
    await until('the agent holds', async () => conditionOf(await recordOf('c2'), 'Ready').reason === 'HubNotAccepted');
    await follow(recipe);
    expect(await podsIn(c2, 'shop')).toEqual(pods);
  });

  it('leaves no command of the page unrun', () => {
    expect([...PAGE.values()].flat()).toEqual([]);
  });

  it('can end with retiring a lost cluster, whose workloads stay', async () => {
    await newAgent.kill();
    await until('it is offline', async () => (await recordOf('c2')).status.lastContact);
    expect(await refusal('cluster retire c2 --workloads remove --yes')).toContain('--workloads=keep');
    const { stdout } = await hub.umbra('cluster retire c2 --workloads keep --yes'.split(' '));
    expect(stdout).toMatch(/^shop\/web +is left running, unmanaged\ncluster\/c2 retired/);
    expect((await find(c2, web)).status.readyReplicas).toBe(3);
  });
});
