// `npm test [-- [--no-build] VITEST_ARGUMENT...]`: builds this checkout and the releases, installs the tools, and runs Vitest.
import { messageOf } from '@umbra/kube';
import { buildRelease } from './release-build.js';
import { RELEASES } from './releases.js';
import { runInSandbox } from './sandbox.js';

// A build needs the network, which the sandbox lacks. If one fails, only the tests of that release cannot run.
for (const release of RELEASES) await buildRelease(release).catch((error: unknown) => console.error(messageOf(error)));

const args = process.argv.slice(2);
const vitest = ['node_modules/vitest/vitest.mjs', 'run', ...args.filter((arg) => arg !== '--no-build')];
process.exitCode = await runInSandbox(vitest, { build: !args.includes('--no-build') }).catch((error: unknown) => {
  console.error(messageOf(error));
  return 1;
});
