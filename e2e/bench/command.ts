// `npm run bench [-- [--no-build] [--chart FILE] [PART...]]`: builds, installs the tools, and measures.
import { messageOf } from '@umbra/kube';
import { buildRelease } from '../harness/release-build.js';
import { sizeNamed } from './size.js';
import { runInSandbox } from '../harness/sandbox.js';

const args = process.argv.slice(2);
const bench = ['--import', 'tsx', 'e2e/bench/main.ts', ...args.filter((arg) => arg !== '--no-build')];

async function measure(): Promise<number> {
  for (const release of new Set(args.flatMap((arg) => sizeNamed(arg)?.release ?? []))) await buildRelease(release);
  return runInSandbox(bench, { build: !args.includes('--no-build') });
}

process.exitCode = await measure().catch((error: unknown) => {
  console.error(messageOf(error));
  return 1;
});
