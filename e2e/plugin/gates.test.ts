import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import {
  applyAll,
  builtProgram,
  claim,
  configMap,
  deployment,
  find,
  manifest,
  namespace,
  reaches,
  startFleet,
  subscription,
} from '../harness/index.js';

let fleet, hub, dev, prod;

const words = (command) => command.match(/'[^']*'|\S+/g).map((word) => word.replaceAll("'", ''));
const attempt = (command, input?) => hub.umbra(words(command), { input, check: false });
const umbra = async (command) => (await hub.umbra(words(command))).stdout;
const coloured = (name, colour) => configMap(`default/${name}`, { colour });
const coloursOf = (name) =>
  Promise.all([dev, prod].map(async (cluster) => (await find(cluster, coloured(name, '')))?.data.colour));

/** Starts the plugin, on a terminal of its own if asked to. */
function start(command, { terminal = false } = {}) {
  const line = `'${process.execPath}' '${builtProgram('kubectl-umbra')}' ${command}`;
  const env = { PATH: process.env.PATH, KUBECONFIG: hub.kubeconfig, NO_COLOR: '1' };
  const child = terminal
    ? spawn('script', ['-qec', line, '/dev/null'], { env })
    : spawn('sh', ['-c', `exec ${line}`], { env });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const code = once(child, 'close').then(([found]) => found);
  return { type: (text) => child.stdin.write(text), output: () => output, code };
}

/** A ConfigMap that is red in both clusters. */
async function delivered(name, flags = '') {
  await applyAll(hub, coloured(name, 'red'));
  await umbra(`subscribe ${name} cm/${name} --all-clusters ${flags}`);
  await umbra(`progress ${name} --wait`);
  // An edit that came sooner would be part of Revision 1.
  await expect.poll(async () => (await hub.client.get(subscription(`default/${name}`, []))).status.revision).toBe(1);
}

beforeAll(async () => {
  fleet = await startFleet({ clusters: { c1: { env: 'dev' }, c2: { env: 'prod' } } });
  hub = fleet.hub;
  [dev, prod] = fleet.clusters;
});
afterAll(() => fleet?.stop());

describe('promote --wave', () => {
  it('shows the change on a terminal, asks, and promotes the Revision that it showed', async () => {
    await delivered('asked');
    await expect.poll(() => umbra('progress asked')).toContain('Revision 1: Done');
    await umbra('subscribe asked cm/asked --all-clusters --waves-by env=dev,prod --manual prod');
    await applyAll(hub, coloured('asked', 'green'));
    await umbra('progress asked --wait --wave dev');

    const declined = start('promote asked --wave prod', { terminal: true });
    await expect
      .poll(declined.output)
      .toMatch(/In c2:[^]*\+ +colour: green[^]*Promote Revision 2 of asked to wave prod\?/);
    declined.type('\n');
    expect([await declined.code, await coloursOf('asked')]).toEqual([1, ['green', 'red']]);

    const agreed = start('promote asked --wave prod', { terminal: true });
    await expect.poll(agreed.output).toContain('[y/N]');
    await applyAll(hub, coloured('asked', 'blue'));
    await umbra('progress asked --wait --wave dev');
    agreed.type('y\n');
    expect(await agreed.code).toBe(0);
    await expect.poll(() => coloursOf('asked')).toEqual(['blue', 'green']);
  });

  it('never asks without a terminal, and ends a wait that has outlasted a restart of the hub', async () => {
    const late = await attempt('progress asked --wait --timeout 1s');
    expect([late.code, late.stderr]).toEqual([2, expect.stringMatching(/timed out.*--wave prod --revision 3`/)]);
    const [waiting, watching] = [start('progress asked --wait'), start('progress asked --watch')];
    for (const { output } of [waiting, watching]) await expect.poll(output).toContain('waits for approval');
    await hub.restart();
    expect(await umbra('promote asked --wave prod')).toContain('Revision 3 of default/asked is promoted');
    expect([await waiting.code, await coloursOf('asked')]).toEqual([0, ['blue', 'blue']]);
    await expect.poll(watching.output).toContain('Revision 3: Done');
    await umbra('delete subscription asked');
    expect([await watching.code, watching.output()]).toEqual([1, expect.stringContaining('has been deleted')]);
  });
});

describe('a frozen cluster', () => {
  it('is skipped and named, and catches up when it thaws', async () => {
    await delivered('iced', '--waves 100% --skip-unreachable');
    expect(await umbra('cluster freeze c2')).toBe('cluster/c2 frozen\n');
    expect(await umbra('status')).toMatch(/c2 .* frozen/);
    await applyAll(hub, coloured('iced', 'green'));
    expect(await umbra('progress iced --wait')).toContain('Skipped, and to catch up later: c2.');
    expect(await coloursOf('iced')).toEqual(['green', 'red']);
    await umbra('cluster thaw c2');
    await expect.poll(() => coloursOf('iced')).toEqual(['green', 'green']);
  });

  it("is frozen by its operator's annotation, which the hub cannot thaw, and is still repaired", async () => {
    await delivered('local');
    await applyAll(prod, namespace('umbra-system'));
    await prod.kubectl(['annotate', 'namespace', 'umbra-system', 'umbra.dev/freeze=true']);
    await expect.poll(() => umbra('status')).toContain('frozen by its operator');
    expect((await attempt('cluster thaw c2')).stderr).toContain('c2 stays frozen until its operator');
    await applyAll(hub, coloured('local', 'green'));
    await expect.poll(() => umbra('progress local')).toMatch(/^c1 +2 +Healthy\nc2 +1 +Frozen/m);
    await prod.client.patch(coloured('local', ''), { data: { colour: 'drifted' } });
    await expect.poll(() => coloursOf('local')).toEqual(['green', 'red']);
    await prod.kubectl(['annotate', 'namespace', 'umbra-system', 'umbra.dev/freeze-']);
    await umbra('progress local --wait');
    expect(await coloursOf('local')).toEqual(['green', 'green']);
  });
});

describe('on-change: Recreate', () => {
  const annotations = { 'umbra.dev/on-change': 'Recreate' };
  const selecting = (app) => {
    const { spec } = deployment(`default/${app}`, { replicas: 0 });
    return manifest('apps/v1', 'Deployment', 'default/replaced', { metadata: { annotations }, spec });
  };

  it('replaces an object only for a change that the cluster cannot make in place', async () => {
    const app = subscription('default/replaced', [selecting('a')]);
    const live = () => dev.client.get(selecting('a'));
    await applyAll(hub, selecting('a'), app);
    await reaches(hub, app, 'Ready');
    const { uid } = (await live()).metadata;
    await hub.client.patch(selecting('a'), { spec: { minReadySeconds: 1 } });
    await reaches(hub, app, 'Ready');
    expect(await live()).toMatchObject({ metadata: { uid }, spec: { minReadySeconds: 1 } });
    await applyAll(hub, selecting('b'));
    await reaches(hub, app, 'Ready');
    const { metadata, spec } = await live();
    expect([spec.selector.matchLabels, metadata.uid === uid]).toEqual([{ app: 'b' }, false]);
  });

  it('keeps the object if the cluster would refuse the new one too', async () => {
    const { uid } = (await dev.client.get(selecting('b'))).metadata;
    const invalid = selecting('c');
    invalid.spec.template.spec.containers[0].volumeMounts = [{ name: 'missing', mountPath: '/data' }];
    await applyAll(hub, invalid);
    const { code, stdout } = await attempt('progress replaced --wait');
    expect([code, stdout]).toEqual([1, expect.stringMatching(/c1 .*ApplyFailed/)]);
    expect((await dev.client.get(invalid)).metadata.uid).toBe(uid);
  });

  it('is refused on a claim', async () => {
    await expect(applyAll(hub, claim('default/data', { annotations }))).rejects.toThrow('holds data');
  });
});

describe('override', () => {
  const env = [{ name: 'MODE', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }];
  const web = deployment('default/web', { replicas: 0, container: { env } });
  web.spec.template.spec.containers.push({ name: 'side', image: 'side:1' });

  it('sets an image, replicas and variables in the chosen clusters, and is replaced by a second run', async () => {
    const specIn = async (cluster) => (await find(cluster, web))?.spec;
    await applyAll(hub, web, subscription('default/web', [web]));
    await umbra('override web deploy/web --cluster-id c2 --replicas 3 -c main --image web:2 -e MODE=no -e EQ=a=b');
    const variables = [
      { name: 'MODE', value: 'no' },
      { name: 'EQ', value: 'a=b' },
    ];
    await expect
      .poll(() => specIn(prod))
      .toMatchObject({
        replicas: 3,
        template: { spec: { containers: [{ image: 'web:2', env: variables }, { image: 'side:1' }] } },
      });
    await expect.poll(() => specIn(dev)).toMatchObject(web.spec);

    await umbra('override web deploy/web --cluster-id c2 --registry localhost:5000');
    const containers = [{ image: 'localhost:5000/busybox:test', env }, { image: 'localhost:5000/side:1' }];
    await expect.poll(() => specIn(prod)).toMatchObject({ replicas: 0, template: { spec: { containers } } });
  });

  it('takes a patch as Windows saves it, finds templates by label, and shows in a plan', async () => {
    const hashed = configMap('default/hashed-7f2k', { colour: 'red' }, { labels: { role: 'settings' } });
    await applyAll(hub, hashed, subscription('default/hashed', [hashed]));
    const file = join(hub.dataDir, 'patch.yaml');
    writeFileSync(file, '\ufeff---\r\ndata:\r\n  colour: ${cluster.name}\r\n');
    await umbra(`override hashed cm -l role=settings --all-clusters --patch-file ${file} --substitute`);
    await expect.poll(() => coloursOf('hashed-7f2k')).toEqual(['c1', 'c2']);
    const { stdout } = await attempt('plan -f -', JSON.stringify({ ...hashed, data: { size: 'large' } }));
    expect(stdout).toContain('overrides: 1. Override default/hashed\n');
  });
});

it.each([
  ['override o deploy/web --all-clusters --image web:2', 'has the containers main, side: choose one'],
  ['override o deploy/web --all-clusters', 'say what to change'],
  ['override o deploy/web --replicas 1', 'say where it applies'],
  ['override o cm/local --all-clusters --replicas 1', 'has no spec.replicas'],
  ['override o cm/local --all-clusters --patch-file absent.yaml', 'cannot read absent.yaml: it does not exist'],
  ['subscribe s cm/local --all-clusters --waves 1 --check absent', 'absent'],
  ["subscribe s cm/local --all-clusters --waves 1 --window '0 9 * * * 6h Mars/Base'", 'must be an IANA time zone'],
  ['subscribe local cm/local --all-clusters --depends-on local', 'leads back'],
  ['promote iced --wave prod', 'it has no wave "prod"'],
  ['progress iced --wait --wave prod', 'No wave prod'],
  ['cluster freeze c1 c9', 'you have no cluster named c9'],
])('refuses `%s`', async (command, cause) => {
  expect(await attempt(command)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
});
