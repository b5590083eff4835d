// `npm run bench [-- [--no-build] [--chart FILE] [PART...]]`: builds, installs the tools, and measures.
import { messageOf } from '@umbra/kube';
import { runInSandbox } from '../harness/sandbox.js';

const args = process.argv.slice(2);
const bench = ['--import', 'tsx', 'e2e/bench/main.ts', ...args.filter((arg) => arg !== '--no-build')];
process.exitCode = await runInSandbox(bench, { build: !args.includes('--no-build') }).catch((error: unknown) => {
  console.error(messageOf(error));
  return 1;
});
