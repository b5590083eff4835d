import { cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { openPage, startBrowser, startLocalConsole } from '../console/browser.js';
import {
  canRunBrowser,
  Daemon,
  freePort,
  provisionVolumes,
  run,
  startCluster,
  temporaryFolder,
  tool,
} from '../harness/index.js';
import type { Cluster } from '../harness/index.js';
import { copyDependencies } from './dependencies.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const scratch = temporaryFolder('install');
const source = join(scratch.path, 'source');
const NPM = {
  npm_config_offline: 'true',
  npm_config_audit: 'false',
  npm_config_better_sqlite3_local_prebuilds: scratch.path,
};
let cluster: Cluster;

/** A repository of the working tree's files, with nothing built or installed. */
async function copySource(): Promise<void> {
  const { stdout } = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  const files = stdout.split('\0').filter((file) => file && existsSync(join(ROOT, file)));
  for (const file of files) cpSync(join(ROOT, file), join(source, file));
  const git = (...args: string[]) =>
    run('git', ['-c', 'user.name=test', '-c', 'user.email=test@localhost', ...args], { cwd: source });
  await git('init');
  await git('add', '.');
  await git('commit', '-m', 'source');
}

/** Offline there is no prebuilt addon to download, so the installer is offered the one that is compiled already. */
async function offerAddon(): Promise<void> {
  const addon = join(ROOT, 'node_modules/better-sqlite3');
  const { version } = JSON.parse(readFileSync(join(addon, 'package.json'), 'utf8'));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  await run('tar', ['-czf', join(scratch.path, name), '-C', addon, 'build/Release/better_sqlite3.node']);
}

async function packed(): Promise<string> {
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
  const { stdout } = await run('npm', ['pack', '--silent', '--pack-destination', scratch.path], {
    cwd: source,
    env: NPM,
    timeoutMs: 480_000,
  });
  return join(scratch.path, stdout.trim());
}

beforeAll(async () => {
  [cluster] = await Promise.all([startCluster(), copySource(), offerAddon()]);
  await provisionVolumes(cluster);
});
afterAll(async () => {
  await cluster?.stop();
  scratch.remove();
});

it.each(Object.entries({ git: async () => `git+file://${source}`, pack: packed }))(
  'installs from %s, runs the main job, and type-checks against the client',
  { timeout: 600_000 },
  async (name, locate) => {
    const folder = join(scratch.path, name);
    // `npm ci` caches enough to repeat its own install offline, but not to resolve a version range anew.
    copyDependencies(folder);
    writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
    await run('npm', ['install', await locate()], { cwd: folder, env: NPM, timeoutMs: 480_000 });

    const PATH = [join(folder, 'node_modules/.bin'), dirname(await tool('kubectl')), process.env.PATH].join(delimiter);
    const env = { PATH, KUBECONFIG: join(folder, 'umbra-data/admin.kubeconfig'), KUBECACHEDIR: join(folder, 'cache') };
    const sh = async (script: string) => (await run('sh', ['-ec', script], { cwd: folder, env })).stdout;
    const serve = async (script: string, ready: string) => {
      const daemon = new Daemon({
        name: script.split(' ')[0]!,
        program: 'sh',
        args: ['-c', `exec ${script}`],
        folder,
        env,
        ready: () => sh(ready),
      });
      onTestFinished(async () => void (await daemon.kill()));
      await daemon.start();
    };

    await cluster.kubectl(['delete', 'secret', 'umbra-agent', '-n', 'umbra-system', '--ignore-not-found']);
    await serve(`umbra-hub --listen 127.0.0.1:${await freePort()}`, 'test -f "$KUBECONFIG"; kubectl get --raw /readyz');
    const instructions = await sh('kubectl umbra token create --join --labels env=dev');
    expect(existsSync(join(/^helm install umbra-agent (\S+)/m.exec(instructions)![1]!, 'Chart.yaml'))).toBe(true);
    const agent = /^umbra-agent .*/m.exec(instructions)![0].replace(/NAME$/, 'c1');
    await serve(`${agent} --kubeconfig ${cluster.kubeconfig}`, 'kubectl wait --for condition=Ready cluster/c1');
    await sh('kubectl umbra apply -f node_modules/umbra-fleet/deploy/examples/claim-to-volume.yaml');
    await expect.poll(() => sh('kubectl umbra get pv')).toMatch(/^pvc-\S+~c1 .*Bound/m);

    if (name === 'pack' && canRunBrowser()) {
      const local = await startLocalConsole(env.KUBECONFIG, join(folder, 'node_modules/.bin/kubectl-umbra'));
      onTestFinished(local.stop);
      const browser = await startBrowser();
      onTestFinished(() => browser.close());
      const page = await openPage(browser);
      await page.goto(local.link);
      await page.getByRole('link', { name: 'shop/data in c1: Healthy' }).waitFor();
    }

    const program = `
    import { Client } from 'umbra-fleet/client';
    const hub = Client.fromKubeconfig();
    const { items } = await hub.bound({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace: 'shop', name: 'data' });
    console.log(items.map(({ kind }) => kind.toLowerCase()).join());
    hub.close();`;
    writeFileSync(join(folder, 'main.ts'), program);
    const options = [
      '--strict',
      '--module',
      'nodenext',
      '--lib',
      'es2022',
      '--types',
      'node',
      '--typeRoots',
      join(ROOT, 'node_modules/@types'),
    ];
    await run(process.execPath, [join(ROOT, 'node_modules/typescript/bin/tsc'), ...options, 'main.ts'], {
      cwd: folder,
    });
    expect(await sh('node main.js')).toBe('persistentvolume\n');
  },
);
