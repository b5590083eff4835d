import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished } from 'vitest';
import { run, startCluster, temporaryFolder } from '../harness/index.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const PROGRAM = `
import { Client, StatusError, type KubeObject } from 'umbra-fleet/client';

const client = Client.fromKubeconfig();
const namespace: KubeObject = await client.get({ apiVersion: 'v1', kind: 'Namespace', name: 'kube-system' });
// @ts-expect-error A reference needs a name.
const refusal: unknown = await client.get({ apiVersion: 'v1', kind: 'Namespace' }).catch((error: unknown) => error);
console.log(namespace.metadata.name, refusal instanceof StatusError && refusal.code);
`;

it("type-checks and runs a program that has only the built client and Node's types", async () => {
  const { path: project, remove } = temporaryFolder('consumer');
  onTestFinished(remove);
  const cluster = await startCluster({ controllers: false });
  onTestFinished(() => cluster.stop());
  await run(process.execPath, ['--import', 'tsx', 'scripts/bundle.ts', 'client'], { cwd: ROOT });

  for (const part of ['package.json', 'dist/client.js', 'dist/types']) {
    cpSync(join(ROOT, part), join(project, 'node_modules/umbra-fleet', part), { recursive: true });
  }
  mkdirSync(join(project, 'node_modules/@types'));
  symlinkSync(join(ROOT, 'node_modules/@types/node'), join(project, 'node_modules/@types/node'));
  writeFileSync(join(project, 'main.mts'), PROGRAM);
  const options = ['--strict', '--module', 'nodenext', '--target', 'es2022', '--lib', 'es2022', '--types', 'node'];
  await run(process.execPath, [join(ROOT, 'node_modules/typescript/bin/tsc'), ...options, 'main.mts'], {
    cwd: project,
  });

  const { stdout } = await run(process.execPath, ['main.mjs'], {
    cwd: project,
    env: { KUBECONFIG: cluster.kubeconfig },
  });
  expect(stdout).toBe('kube-system 400\n');
});
