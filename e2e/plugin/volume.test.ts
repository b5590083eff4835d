import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { Client } from '@umbra/client';
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { busyboxImage } from '../harness/image.js';
import { allFinished, applyAll, builtProgram, canRunPods, grant, logIn, manifest, run } from '../harness/index.js';
import { startFleet, startRelay, until, type Fleet, type Hub, type Member } from '../harness/index.js';
import { canRunRelease, RELEASES, startAgent } from '../harness/index.js';
import { addDisk, addPod, contentsOf, imageOf, NAMESPACE } from './volume-rig.js';

const GNU = ['sh', 'tar', 'sha1sum', 'find', 'stat', 'readlink', 'mkdir', 'mv', 'rm', 'ls', 'cat', 'sleep'];
const ODD_NAMES = [
  ...['-rf', '--help', 'a b', ' ', '*', '[a]', '.hidden', '..dots', "it's", '"', '$(touch pwned)', '`id`', ';', 'é😀'],
  ...['line\nbreak', 'ends\n', 'return\r', 'back\\nslash', '\x1b[2J', 'c:olon', 'x'.repeat(255)],
];

describe.runIf(canRunPods())('the files of a claim', () => {
  let fleet: Fleet;
  let hub: Hub;
  let c1: Member;
  let here: string;
  const disks: Record<string, string> = {};
  const volume = (...args: string[]) => hub.umbra(['-n', NAMESPACE, 'volume', ...args], { cwd: here, check: false });
  const succeeds = async (...args: string[]) => {
    const { code, stdout, stderr } = await volume(...args);
    expect([code, stderr]).toEqual([0, '']);
    return stdout;
  };
  const fails = async (...args: string[]) => {
    const { code, stderr } = await volume(...args);
    expect(code).toBe(1);
    return stderr;
  };
  const write = (path: string, contents: string | Buffer = 'text') => {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, contents);
  };
  const writeLarge = (path: string) => {
    write(path);
    fs.truncateSync(path, 2 ** 30);
  };
  const helpers = async (kind = 'Pod', { client }: Member = c1) => {
    const type = { apiVersion: kind === 'Pod' ? 'v1' : 'batch/v1', kind, namespace: NAMESPACE };
    return (await client.list<any>(type, { labelSelector: 'umbra.dev/volume-helper' })).items;
  };
  const staged = (directory: string) => fs.readdirSync(directory).filter((name) => name.startsWith('.umbra-'));
  const start = (args: string[], program = process.execPath) => {
    const words = program === process.execPath ? [builtProgram('kubectl-umbra'), '-n', NAMESPACE, 'volume'] : [];
    const env = { PATH: process.env.PATH, KUBECONFIG: hub.kubeconfig, TERM: 'xterm' };
    const child = spawn(program, [...words, ...args], { cwd: here, env });
    onTestFinished(() => void child.kill('SIGKILL'));
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    return { child, output: () => output, closed: once(child, 'close') };
  };
  const onTerminal = (command: string) => {
    const plugin = `'${process.execPath}' '${builtProgram('kubectl-umbra')}' -n ${NAMESPACE}`;
    return start(['-qec', `stty cols 91 rows 17; ${plugin} volume ${command}`, '/dev/null'], 'script');
  };

  beforeAll(async () => {
    fleet = await startFleet({ clusters: { c1: { env: 'dev' }, c2: { env: 'dev' } }, nodes: true });
    hub = fleet.hub;
    c1 = fleet.cluster('c1');
    const c2 = fleet.cluster('c2');
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    const busybox = { ...(await busyboxImage(join(hub.dataDir, 'busybox'))), name: 'docker.io/library/busybox:1.37' };
    for (const cluster of fleet.clusters) {
      await applyAll(cluster, manifest('v1', 'Namespace', NAMESPACE, { metadata: { labels } }));
      await cluster.loadImage(busybox);
    }
    await c1.loadImage(await imageOf('localhost/gnu:test', join(hub.dataDir, 'gnu'), GNU));
    await c1.loadImage(await imageOf('localhost/bare:test', join(hub.dataDir, 'bare'), ['sleep']));
    for (const name of ['app', 'gnu', 'bare', 'both', 'idle', 'frozen']) disks[name] = await addDisk(c1, name);
    disks.fresh = await addDisk(c1, 'fresh', { mount: 'mode=755' });
    disks.small = await addDisk(c2, 'both', { mount: 'mode=777,size=1m' });
    disks.orphan = await addDisk(c2, 'orphan');
    await allFinished([
      addPod(c1, 'app'),
      addPod(c1, 'both'),
      addPod(c1, 'frozen'),
      addPod(c1, 'gnu', { image: 'localhost/gnu:test' }),
      addPod(c1, 'bare', { image: 'localhost/bare:test', command: ['sleep', '100000'] }),
      addPod(c2, 'both'),
    ]);
    await until('the proxy', () => hub.umbra(['volume', 'ls', 'both', '-n', NAMESPACE, '--all-clusters']));
  });
  beforeEach(() => void (here = fs.mkdtempSync(join(hub.dataDir, 'work-'))));
  afterAll(() => fleet?.stop());

  // The cluster takes a minute to notice, so the last test looks at what became of it.
  it('are left to a helper whose caller is killed', async () => {
    const { child, output, closed } = start(['shell', 'orphan', '--', 'sh', '-c', 'echo in; sleep 1000']);
    await expect.poll(output).toBe('in\n');
    child.kill('SIGKILL');
    await closed;
    expect(await helpers('Pod', fleet.cluster('c2'))).toHaveLength(1);
  });

  it.each(['app', 'gnu'])('go both ways through the running pod %s, whatever their names', async (claim) => {
    const tree = join(here, 'tree');
    for (const name of ODD_NAMES) write(join(tree, name, name), name);
    write(join(tree, 'large'), randomBytes(5_000_000));
    write(join(tree, 'empty'), '');
    fs.mkdirSync(join(tree, 'hollow'));
    fs.symlinkSync('../large', join(tree, 'a b/link'));
    fs.chmodSync(join(tree, 'large'), 0o750);
    fs.utimesSync(join(tree, 'large'), 1e9, 1e9);

    // The second time, it is merged into what is there.
    for (const target of ['/new/$(x) y/', '/new/$(x) y'])
      expect(await succeeds('cp', 'tree', `${claim}:${target}`)).toBe('c1: uploaded 23 files, 4.8 MiB\n');
    expect(contentsOf(join(disks[claim]!, 'new/$(x) y/tree'))).toEqual(contentsOf(tree));
    await succeeds('cp', `${claim}:new/$(x) y/tree`, 'back');
    expect(contentsOf(join(here, 'back'))).toEqual(contentsOf(tree));
    expect(fs.statSync(join(here, 'back/large'))).toMatchObject({ mode: 0o100750, mtimeMs: 1e12 });

    const files = hub.client.cluster('c1').volume({ namespace: NAMESPACE, name: claim });
    const listed = await files.list('new/$(x) y/tree');
    expect(listed.map(({ name }) => name)).toEqual(fs.readdirSync(tree).sort());
    expect(listed.find(({ name }) => name === 'large')).toMatchObject({ type: 'file', size: 5_000_000, uid: 1000 });
    expect(await succeeds('ls', `${claim}:new/$(x) y/tree`)).toMatch(/^drwx\S+ +1000:0 .* \\u001b\[2J\/$/m);
    for (const name of ['-rf', '*', 'ends\n', 'back\\nslash']) {
      await files.upload(join(tree, name, name), `${name}/`);
      await files.download(`${name}/${name}`, join(here, 'single/'));
      expect(fs.readFileSync(join(here, 'single', name), 'utf8')).toBe(name);
    }
    expect(await helpers('Job')).toEqual([]);
  });

  it.each(['app', 'gnu'])('come out of the root of %s, all but lost+found', async (claim) => {
    const root = disks[claim]!;
    const empty = () => fs.readdirSync(root).forEach((name) => fs.rmSync(join(root, name), { recursive: true }));
    empty();
    onTestFinished(empty);
    fs.mkdirSync(join(root, 'lost+found'), 0o700);
    expect(await succeeds('cp', `${claim}:`, 'nothing')).toBe('c1: downloaded 0 files, 0 B\n');
    for (const name of [...ODD_NAMES, 'deep/lost+found/kept']) write(join(root, name), name);
    await succeeds('cp', `${claim}:/`, 'all');
    fs.rmdirSync(join(root, 'lost+found'));
    expect(contentsOf(join(here, 'all'))).toEqual(contentsOf(root));
  });

  it('are named as cp names them, and a clash changes nothing', async () => {
    const files = hub.client.cluster('c1').volume({ namespace: NAMESPACE, name: 'app' });
    write(join(here, 'dir/a'), 'new');
    await files.upload(join(here, 'dir/a'), 'names/renamed');
    await files.upload(join(here, 'dir'), 'names');
    await files.upload(`${here}/dir/.`, 'names');
    await files.upload(join(here, 'dir'), 'names/other');
    const before = contentsOf(join(disks.app!, 'names'));
    expect(Object.keys(before).sort()).toEqual(['a', 'dir', 'dir/a', 'other', 'other/a', 'renamed']);

    write(join(here, 'clash/a'), 'newer');
    write(join(here, 'clash/other'));
    await expect(files.upload(`${here}/clash/.`, 'names')).rejects.toThrow('other: Is a directory');
    await expect(files.download('names/.', join(here, 'clash'))).rejects.toThrow('other: Not a directory');
    expect(contentsOf(join(disks.app!, 'names'))).toEqual(before);
    expect(fs.readdirSync(join(here, 'clash'))).toEqual(['a', 'other']);
    expect(fs.readFileSync(join(here, 'clash/a'), 'utf8')).toBe('newer');
  });

  it('never lead out of the volume or the destination', async () => {
    write(join(disks.app!, 'links/file'));
    fs.symlinkSync('/bin', join(disks.app!, 'links/out'));
    write(join(here, 'file'));
    expect(await fails('cp', 'file', 'app:links/out/x')).toContain('Leads out of the volume');
    expect(await fails('cp', 'app:links/out/busybox', 'x')).toContain('Leads out of the volume');
    const { code, stderr } = await volume('cp', 'app:links', '.');
    expect([code, stderr]).toEqual([0, expect.stringContaining('skipped ./out, a link to /bin')]);
    expect(fs.readdirSync(join(here, 'links'))).toEqual(['file']);
  });

  it('are reached by a restricted helper, which binds the claim and can write to a new disk', async () => {
    write(join(here, 'file'));
    await succeeds('cp', 'file', 'fresh:');
    expect(contentsOf(disks.fresh!)).toEqual(contentsOf(here));
    expect(await helpers('Job')).toEqual([]);
    expect(await helpers()).toEqual([]);
  });

  it("are reached beside a pod that has no shell, on that pod's node and as its user", async () => {
    const { child, output, closed } = start(['shell', 'bare']);
    child.stdin.write('echo $(id -u) $PWD\n');
    await expect.poll(output).toBe('1000 /volume\n');
    const [{ spec }] = await helpers();
    expect(JSON.stringify(spec.affinity)).toContain('"values":["localhost"]');
    child.stdin.write('exit 7\n');
    expect(await closed).toEqual([7, null]);
  });

  it('go to many clusters though one is full, and come back into a directory for each', async () => {
    write(join(disks.small!, 'file'), 'old');
    write(join(here, 'file'), randomBytes(30_000_000));
    const { code, stdout, stderr } = await volume('cp', 'file', 'both:', '--cluster-selector', 'env=dev');
    expect([code, stdout]).toEqual([1, 'c1: uploaded 1 file, 28.6 MiB\n']);
    expect(stderr).toMatch(/^error: c2: the volume is full .*\nerror: failed in 1 of 2 clusters: c2\n$/);
    expect(fs.readdirSync(disks.small!)).toEqual(['file']);

    await succeeds('cp', 'both:file', 'back', '--all-clusters');
    expect(contentsOf(join(here, 'back/c1')).file).toBe(contentsOf(here).file);
    expect(fs.readFileSync(join(here, 'back/c2/file'), 'utf8')).toBe('old');
    expect(await succeeds('ls', 'both', '--all-clusters')).toMatch(/^CLUSTER .*\nc1 .* file\nc2 .* 3 B .* file\n$/);
    expect(await succeeds('shell', 'both', '--all-clusters', '--', 'ls')).toBe('[c1] file\n[c2] file\n');
    expect((await volume('ls', 'app', '--all-clusters')).stderr).toBe('Skipped c2, where there is no claim app.\n');
  });

  it('name the cause when the volume is read-only, or a permission or a right is missing', async () => {
    write(join(here, 'file'));
    await run('mount', ['-o', 'remount,ro', disks.frozen!]);
    expect(await fails('cp', 'file', 'frozen:')).toContain('c1: the volume is read-only');
    write(join(disks.app!, 'roots/secret'));
    fs.chmodSync(join(disks.app!, 'roots/secret'), 0o600);
    expect(await fails('cp', 'file', 'app:roots')).toMatch(/lacks permission .*--run-as/);
    expect(await fails('cp', 'app:roots', 'back')).toMatch(/lacks permission .*secret/);
    expect(fs.readdirSync(here)).toEqual(['file']);
    expect(await fails('ls', 'app', '--run-as', '0')).toContain('violates PodSecurity');
    expect(await fails('ls', 'app', '--image', 'localhost/bare:test')).toContain('Its image needs sh');

    const spec = { role: 'view', namespaces: [NAMESPACE], clusterSelector: {}, proxy: true };
    await applyAll(hub, grant('viewer', 'viewer', spec));
    const viewer = await logIn(hub, 'viewer');
    const refusal = async (claim: string) =>
      (await viewer.umbra(['volume', 'ls', claim, '-n', NAMESPACE], { check: false })).stderr;
    await expect.poll(() => refusal('app')).toMatch(/^error: c1: .*cannot.* "?pods\/exec/);
    expect(await refusal('idle')).toMatch(/^error: c1: .*a helper was refused: .*cannot create.* "?jobs/);
    expect(await helpers('Job')).toEqual([]);
  });

  it('are as they were after Ctrl-C, and the helper is gone', async () => {
    writeLarge(join(here, 'file'));
    write(join(disks.idle!, 'file'), 'old');
    const { child, closed } = start(['cp', 'file', 'idle:file']);
    await expect.poll(() => staged(disks.idle!)).toHaveLength(1);
    child.kill('SIGINT');
    expect(await closed).toEqual([null, 'SIGINT']);
    expect(await helpers('Job')).toEqual([]);
    expect(await helpers()).toEqual([]);
    expect(fs.readdirSync(disks.idle!)).toEqual(['file']);
    expect(fs.readFileSync(join(disks.idle!, 'file'), 'utf8')).toBe('old');
  });

  it('appear on neither side if the connection is cut, and nothing is left running', async () => {
    const relay = await startRelay(hub.url);
    const { token } = await logIn(hub, 'editor');
    await applyAll(
      hub,
      grant('editor', 'editor', { role: 'edit', namespaces: [NAMESPACE], clusterSelector: {}, proxy: true }),
    );
    const client = Client.fromServer({ server: relay.url, ca: fs.readFileSync(hub.caFile), token });
    onTestFinished(() => relay.stop().then(() => client.close()));
    const files = client.cluster('c1').volume({ namespace: NAMESPACE, name: 'app' });
    await expect.poll(() => files.list()).toBeDefined();
    const onProgress = ({ bytes }: { bytes: number }) => bytes > 30_000_000 && relay.cut();

    writeLarge(join(here, 'sent'));
    await expect(files.upload(join(here, 'sent'), 'sent', { onProgress })).rejects.toThrow('the connection to');
    await expect.poll(() => staged(disks.app!)).toEqual([]);
    expect(fs.existsSync(join(disks.app!, 'sent'))).toBe(false);

    relay.mend();
    writeLarge(join(disks.app!, 'large'));
    await expect(files.download('large', here, { onProgress })).rejects.toThrow('the connection to');
    expect(fs.readdirSync(here)).toEqual(['sent']);
    const processes = async () => (await c1.client.exec({ namespace: NAMESPACE, name: 'app' }, ['ps'])).stdout;
    await expect.poll(processes).toMatch(/^PID.*\n.*sleep 100000\n.*ps\n$/);
  });

  it('are not taken when they change during the copy', async () => {
    const files = hub.client.cluster('c1').volume({ namespace: NAMESPACE, name: 'app' });
    const scribble = (file: string) => () => fs.writeFileSync(file, randomBytes(16), { flag: 'r+' });
    for (const side of [here, disks.app!]) write(join(side, 'busy'), Buffer.alloc(20_000_000));
    const up = files.upload(join(here, 'busy'), 'copy', { onProgress: scribble(join(here, 'busy')) });
    await expect(up).rejects.toThrow('changed while it was being copied');
    const timer = setInterval(scribble(join(disks.app!, 'busy')), 1);
    onTestFinished(() => clearInterval(timer));
    await expect(files.download('busy', join(here, 'copy'))).rejects.toMatchObject({ reason: 'ChecksumMismatch' });
    expect([here, disks.app!].filter((side) => fs.existsSync(join(side, 'copy')))).toEqual([]);
  });

  it("have a progress bar and a shell of the terminal's size", async () => {
    writeLarge(join(here, 'file'));
    const copy = onTerminal('cp file app:');
    await expect.poll(copy.output).toMatch(/c1 {2}\[=* +\] \d+% .* of 1\.0 GiB .*iB\/s/);
    copy.child.stdin.write('\x03');
    expect((await copy.closed)[0]).toBe(130);

    const shell = onTerminal('shell app');
    await expect.poll(shell.output).toContain('/data $');
    shell.child.stdin.write('stty size; exit 3\r');
    expect((await shell.closed)[0]).toBe(3);
    expect(shell.output()).toContain('17 91');
  });

  it.each([
    ['ls both', 'claim both is in c1, c2: give --cluster-id'],
    ['ls none', 'no cluster has a claim none in namespace shop'],
    ['ls app --cluster-id c2', 'c2: there is no claim app in namespace shop'],
    ['ls app --cluster-id c9', 'you have no cluster named c9'],
    ['ls app:../etc', '../etc leads out of the volume'],
    ['cp app:no/such x', '/no/such: No such file or directory'],
    ['cp missing app:', 'no such file or directory'],
    ['cp app:a both:b', 'give one local path and one CLAIM:PATH'],
    ['shell both --all-clusters', 'a shell works in one cluster'],
  ])('refuse %s', async (command, message) => {
    expect(await fails(...command.split(' '))).toContain(message);
  });

  it('go both ways through a released agent', async ({ skip }) => {
    if (!(await canRunRelease(RELEASES[0]))) skip();
    await c1.agent.kill('SIGTERM');
    const released = await startAgent({ hub, cluster: c1, name: 'c1', release: RELEASES[0] });
    onTestFinished(() => released.stop());
    await expect.poll(async () => (await volume('ls', 'app')).code).toBe(0);
    write(join(here, 'sent/file'), randomBytes(20_000_000));
    await succeeds('cp', 'sent', 'app:released');
    await succeeds('cp', 'app:released', 'back');
    expect(contentsOf(join(here, 'back'))).toEqual(contentsOf(join(here, 'sent')));
  });

  it('are let go by the helper whose caller was killed', async () => {
    const c2 = fleet.cluster('c2');
    const left = async () => [...(await helpers('Pod', c2)), ...(await helpers('Job', c2))];
    await expect.poll(left, { timeout: 100_000 }).toEqual([]);
  });
});
