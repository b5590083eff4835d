import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished } from 'vitest';
import { canRunPods, run, temporaryFolder } from '../harness/index.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

it('walks from a claim to its volumes, and leaves nothing behind', async () => {
  const scratch = temporaryFolder('demo');
  onTestFinished(scratch.remove);

  const { stdout } = await run('npm', ['run', 'demo', '--', '--once'], { cwd: ROOT, env: { TMPDIR: scratch.path } });

  const volumesAfter = (command: string) =>
    stdout
      .split(`$ ${command}\n`)[1]
      ?.split(/^[$#] /m)[0]
      ?.match(/(?<=^pvc-\S+~)c\d/gm)
      ?.sort();
  expect(stdout).toMatch(/^data +Bound +pvc-/m);
  expect(volumesAfter('kubectl umbra get pv')).toEqual(['c1', 'c2']);
  expect(volumesAfter('kubectl umbra get pv --kubeconfig alice.kubeconfig')).toEqual(['c1']);
  expect(stdout).toContain('Error from server (Forbidden)');
  if (canRunPods()) expect(stdout).toMatch(/\[c1\] Hello from the hub\n\[c2\] Hello from the hub\n\n/);
  expect(stdout).toMatch(/`kubectl umbra console` shows it in a browser\.\n$/);
  expect(readdirSync(scratch.path).filter((name) => !/^(tsx-|node-compile-cache)/.test(name))).toEqual([]);
});
