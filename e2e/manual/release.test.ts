import { mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { endpointsOf, serveAddress } from '../deploy/service-proxy.js';
import { busyboxImage } from '../harness/image.js';
import { builtProgram, canRunPods, find, provisionVolumes, run, startFleet, tool, until } from '../harness/index.js';
import { transcriptOf } from './transcript.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PAGE = transcriptOf(join(ROOT, 'docs/release.md'));
const PODS = { apiVersion: 'v1', kind: 'Pod', namespace: 'shop' };
const JOBS = { apiVersion: 'batch/v1', kind: 'Job', namespace: 'shop' };
const WEB = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' };
const SERVICE = { apiVersion: 'v1', kind: 'Service', metadata: { namespace: 'shop', name: 'web' } };

describe.runIf(canRunPods())('the page "Shipping a release"', { timeout: 300_000 }, () => {
  let fleet, hub, dev, staging, prod, folder;
  const prelude = [
    `kubectl() {
    if [ "$1" = umbra ]; then shift; node ${JSON.stringify(builtProgram('kubectl-umbra'))} "$@"; else command kubectl "$@"; fi
  }`,
  ];
  const followed = [];

  async function follow(heading) {
    followed.push(heading);
    const PATH = [dirname(await tool('kubectl')), process.env.PATH].join(delimiter);
    const env = { PATH, KUBECONFIG: hub.kubeconfig, KUBECACHEDIR: join(folder, 'cache'), KUBERC: 'off' };
    for (const { command, output, fails } of PAGE.get(heading)) {
      if (command.startsWith('export ')) prelude.push(command);
      const script = ['exec 2>&1', ...prelude, command].join('\n');
      const { code, stdout } = await run('bash', ['-c', script], {
        env,
        cwd: folder,
        check: false,
        timeoutMs: 240_000,
      });
      expect(code, `${command}\n${stdout}`).toBe(fails ? 1 : 0);
      expect(stdout, command).toMatch(output);
    }
  }

  const imageOf = ({ spec }) => spec.template.spec.containers[0].image;
  /** A Deployment leaves a ReplicaSet behind for each image that it has ever had. */
  const imagesEverIn = async ({ client }) =>
    (await client.list({ ...WEB, kind: 'ReplicaSet' })).items.map(imageOf).sort();
  const checksIn = async ({ client }) =>
    (await client.list(JOBS)).items.map(({ metadata }) => metadata.name).filter((name) => name !== 'migrate');

  beforeAll(async () => {
    const clusters = { c1: { env: 'dev' }, c2: { env: 'staging' }, c3: { env: 'prod' } };
    fleet = await startFleet({ clusters, nodes: true });
    hub = fleet.hub;
    [dev, staging, prod] = fleet.clusters;
    folder = join(hub.dataDir, 'page');
    mkdirSync(folder);
    symlinkSync(join(ROOT, 'deploy'), join(folder, 'deploy'));
    // There is no registry here, so this machine's busybox stands in for each image. Like Alpine's, one lacks httpd.
    const [busybox, alpine] = await Promise.all(['busybox', 'alpine'].map((name) => busyboxImage(join(folder, name))));
    rmSync(join(alpine.root, 'bin/httpd'));
    const images = [
      ...['1.36', '1.37', '1.37-musl'].map((tag) => ({ ...busybox, name: `docker.io/library/busybox:${tag}` })),
      { ...alpine, name: 'docker.io/library/alpine:3.22' },
    ];
    await Promise.all(
      fleet.clusters.map(async (cluster) => {
        await provisionVolumes(cluster);
        for (const image of images) await cluster.loadImage(image);
      }),
    );
  });
  afterAll(() => fleet?.stop());

  it('ships with a migration first, a smoke test in staging, and values of its own in prod', async () => {
    await follow('Let the team in');
    const serveStaging = async () => {
      const { spec } = await until('the Service is in staging', () => find(staging, SERVICE), { timeoutMs: 240_000 });
      await serveAddress(staging, { host: spec.clusterIP, port: 8080 }, endpointsOf(staging, 'shop', 'web'));
    };
    await Promise.all([follow('Ship the first version'), serveStaging()]);

    for (const { client } of fleet.clusters) {
      const [migration, web] = [await client.get({ ...JOBS, name: 'migrate' }), await client.get(WEB)];
      expect(Date.parse(migration.status.completionTime)).toBeLessThanOrEqual(
        Date.parse(web.metadata.creationTimestamp),
      );
      expect(web.status.readyReplicas).toBe(client === prod.client ? 2 : 1);
    }
    const checks = await Promise.all(fleet.clusters.map(checksIn));
    expect(checks).toEqual([[], [expect.stringMatching(/^smoke-r1-/)], []]);
    expect((await staging.kubectl(['logs', '-n', 'shop', `job/${checks[1][0]}`])).stdout).toBe('schema 1\n');
  });

  it('undoes a bad image in dev', async () => {
    await follow('A bad image');
    await expect.poll(async () => imageOf(await dev.client.get(WEB))).toBe('busybox:1.36');
    expect(await imagesEverIn(dev)).toEqual(['alpine:3.22', 'busybox:1.36']);
  });

  it('promotes a good one while a newer one is in dev, and prod never has another', async () => {
    await follow('A good one, and one behind it');
    expect(imageOf(await dev.client.get(WEB))).toBe('busybox:1.37-musl');
    expect(await imagesEverIn(staging)).not.toContain('alpine:3.22');
    expect(await imagesEverIn(prod)).toEqual(['busybox:1.36', 'busybox:1.37']);
    const { items } = await prod.client.list(PODS, { labelSelector: 'job-name=migrate' });
    expect(items).toHaveLength(1);
  });

  it('has an Event for each step, and each promotion in the audit log', async () => {
    const { items } = await hub.client.list({ apiVersion: 'v1', kind: 'Event', namespace: 'shop' });
    expect(items.map(({ reason }) => reason)).toEqual(
      expect.arrayContaining(['WaveStarted', 'WavePassed', 'WaitingForApproval', 'RolloutUndone']),
    );
    const promotions = readFileSync(join(hub.dataDir, 'audit.log'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
      .filter(({ objectRef }) => objectRef?.subresource === 'promote');
    expect(promotions.map(({ user, annotations }) => [user.username, annotations['umbra.dev/outcome']])).toEqual(
      [1, 3].map((revision) => ['alice', `Revision ${revision} of shop/shop is promoted to wave prod`]),
    );
  });

  it('runs a migration again when it is edited', async () => {
    const spec = { template: { spec: { containers: [{ name: 'migrate', command: ['echo', 'schema 2'] }] } } };
    await hub.client.patch({ ...JOBS, name: 'migrate' }, { spec }, { type: 'strategic' });
    await expect.poll(async () => (await dev.kubectl(['logs', '-n', 'shop', 'job/migrate'])).stdout).toBe('schema 2\n');
  });

  it('is followed to its end', () => expect(followed).toEqual([...PAGE.keys()]));
});
