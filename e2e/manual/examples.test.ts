import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { busyboxImage } from '../harness/image.js';
import { builtProgram, canRunPods, provisionVolumes, run, startFleet, tool } from '../harness/index.js';
import type { Fleet, Hub, Member } from '../harness/index.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const EXAMPLES = join(ROOT, 'deploy/examples');

describe.runIf(canRunPods())('the examples', () => {
  let fleet: Fleet;
  let hub: Hub;
  const used = new Set<string>();
  const example = (name: string) => {
    used.add(name);
    return join(EXAMPLES, name);
  };
  const apply = async (name: string) => expect((await hub.kubectl(['apply', '-f', example(name)])).stderr).toBe('');
  const umbra = async (command: string) => (await hub.umbra([...command.split(' '), '-n', 'shop'])).stdout;
  const node = async (name: string) =>
    (await run(process.execPath, [example(name)], { env: { KUBECONFIG: hub.kubeconfig } })).stdout;
  const greetingIn = async (name: string) =>
    (await fleet.cluster(name).client.get<any>({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' }))
      .data.GREETING;

  beforeAll(async () => {
    const building = run(process.execPath, ['--import', 'tsx', 'scripts/bundle.ts', 'client'], { cwd: ROOT });
    [fleet] = await Promise.all([
      startFleet({ clusters: { c1: { env: 'dev' }, c2: { env: 'dev' } }, nodes: true }),
      building,
    ]);
    hub = fleet.hub;
    const image = { ...(await busyboxImage(join(hub.dataDir, 'busybox'))), name: 'docker.io/library/busybox:1.37' };
    await Promise.all(fleet.clusters.flatMap((cluster) => [cluster.loadImage(image), provisionVolumes(cluster)]));
  });
  afterAll(() => fleet?.stop());

  it('bind a claim in each cluster, and lead from it to the volumes', async () => {
    await apply('claim-to-volume.yaml');
    await expect.poll(() => node('client/volumes.mjs')).toMatch(/^(c[12] pvc-\S+ 1Gi Bound\n){2}$/);
  });

  it('run a web server whose pods the hub and the client reach', async () => {
    await apply('web.yaml');
    await apply('interpreters/deployment-pods.yaml');
    await umbra('rollout status deploy/web');
    await expect.poll(async () => (await hub.kubectl(['logs', 'deploy/web', '-n', 'shop'])).stdout).toBe('Hello\n');
    expect(await node('client/pods.mjs')).toMatch(/^web-\S+: Hello\nwc counted 4 and ended with 0\n$/);
    expect(await node('client/files.mjs')).toBe('c1 got 1 file\nc2 got 1 file\n');
    expect(await node('client/deliver.mjs')).toBe('ready in 2 clusters\n');
  });

  it('answer each curl command in the manual', async () => {
    const blocks = [...readFileSync(join(ROOT, 'docs/rest.md'), 'utf8').matchAll(/^```sh\n([^]*?)^```/gm)];
    const plugin = `kubectl() { shift; node ${JSON.stringify(builtProgram('kubectl-umbra'))} "$@"; }`;
    const PATH = [dirname(await tool('kubectl')), process.env.PATH].join(delimiter);
    const env = {
      PATH,
      KUBECONFIG: hub.kubeconfig,
      HUB: hub.url,
      CA: hub.caFile,
      KUBECACHEDIR: join(hub.dataDir, 'cache'),
    };
    const { stdout } = await run('bash', ['-ec', [plugin, ...blocks.map(([, block]) => block)].join('\n')], { env });
    for (const part of ['"kind":"PersistentVolume"', '"umbra.dev/cluster":"c2"', '"type":"ADDED"', 'Hello\n'])
      expect(stdout).toContain(part);
    expect(stdout).toMatch(/"omitted":0[^]*"differences":[^]*rolled back to Revision 1/);
  });

  it('let a team into its own cluster and no other', async () => {
    await apply('grant.yaml');
    const alice = hub.withToken((await umbra('token create --user alice --group shop-team')).trim());
    await expect
      .poll(async () => (await alice.umbra(['logs', 'deploy/web', '-n', 'shop'])).stdout)
      .toMatch(/^\[c1\] \S+ Hello\n$/);
    await expect(alice.umbra(['get', 'pods', '-n', 'shop', '--cluster-id', 'c2'])).rejects.toThrow('Forbidden');
  });

  it('override by cluster', async () => {
    await apply('overrides.yaml');
    await expect.poll(() => Promise.all(['c1', 'c2'].map(greetingIn))).toEqual(['Hello from c1', 'Hello from c2']);
    await expect.poll(() => umbra('get deploy --all-clusters')).toMatch(/^c1 +web +1\/1 .*\nc2 +web +2\/2 /m);
  });

  it('send a change to the first wave alone', async () => {
    await apply('rollout.yaml');
    await umbra('annotate deploy/web example.com/change=1');
    const changeIn = async ({ client }: Member) => {
      const { metadata } = await client.get({
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        namespace: 'shop',
        name: 'web',
      });
      return metadata.annotations?.['example.com/change'];
    };
    await expect.poll(() => Promise.all(fleet.clusters.map(changeIn))).toEqual(['1', undefined]);
    await expect.poll(() => umbra('status')).toContain('wave 1 of');
  });

  it('are all used here, or by the tests of Interpreters or of a release', () => {
    const files = readdirSync(EXAMPLES, { recursive: true, encoding: 'utf8' }).filter((name) => name.includes('.'));
    expect(files.filter((name) => !used.has(name) && !/^(interpreters|release)\//.test(name))).toEqual([]);
  });
});
