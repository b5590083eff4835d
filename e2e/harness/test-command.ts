// `npm test [-- [--no-build] VITEST_ARGUMENT...]`: builds, installs the tools, and runs Vitest.
import { messageOf } from '@umbra/kube';
import { runInSandbox } from './sandbox.js';

const args = process.argv.slice(2);
const vitest = ['node_modules/vitest/vitest.mjs', 'run', ...args.filter((arg) => arg !== '--no-build')];
process.exitCode = await runInSandbox(vitest, { build: !args.includes('--no-build') }).catch((error: unknown) => {
  console.error(messageOf(error));
  return 1;
});
