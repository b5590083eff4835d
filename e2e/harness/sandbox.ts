import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { delimiter } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '@umbra/kube';
import type { ToolName } from './catalogue.js';
import { temporaryFolder } from './leftovers.js';
import { boundToThisProcess, programsOnPath, run } from './run.js';
import { settingFor, tool } from './tools.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const NAMESPACES = ['--net', '--mount', '--pid', '--kill-child', '--mount-proc'];
const ESSENTIAL: ToolName[] = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'helm'];

async function runShowingOutput(program: string, args: string[], env?: NodeJS.ProcessEnv): Promise<number> {
  const child = spawn(...boundToThisProcess(program, args), {
    cwd: ROOT,
    env: { ...process.env, ...env },
    stdio: 'inherit',
  });
  // Its files can be removed only once it has gone.
  const stop = (): void => (program === 'unshare' ? stopSandbox(child.pid) : void child.kill('SIGTERM'));
  process.on('SIGINT', stop).on('SIGTERM', stop);
  const [code] = (await once(child, 'exit')) as [number | null];
  process.off('SIGINT', stop).off('SIGTERM', stop);
  return code ?? 1;
}

/** `unshare` passes no signal on, and killing it would leave the sandbox no time to delete its containers. */
function stopSandbox(unshare: number | undefined): void {
  try {
    process.kill(Number.parseInt(readFileSync(`/proc/${unshare}/task/${unshare}/children`, 'utf8')), 'SIGTERM');
  } catch {
    // Ctrl-C reaches the sandbox directly too, so it may have gone already.
  }
}

export async function canSandbox(): Promise<boolean> {
  if (process.getuid?.() !== 0 || ['unshare', 'ip'].some((name) => programsOnPath(name).length === 0)) return false;
  return (await run('unshare', [...NAMESPACES, 'true'], { check: false })).code === 0;
}

/** The sandbox has no network, so all that a test might want is installed first. */
async function installTools(essential: ToolName[], optional: ToolName[]): Promise<NodeJS.ProcessEnv> {
  const settings: NodeJS.ProcessEnv = {};
  for (const name of [...essential, ...optional]) {
    try {
      settings[settingFor(name)] = await tool(name);
    } catch (error) {
      if (essential.includes(name)) throw error;
      console.error(messageOf(error));
    }
  }
  return settings;
}

export interface SandboxOptions {
  build: boolean;
  /** The only tools to install. The default is all that any test uses. */
  tools?: ToolName[];
}

/** Runs Node with the built programs and the tools at hand, in namespaces of its own where it can. Gives its exit code. */
export async function runInSandbox(nodeArgs: string[], { build, tools }: SandboxOptions): Promise<number> {
  process.env.PATH = [process.env.PATH, '/usr/sbin', '/sbin'].join(delimiter);
  if (build) {
    const bundle = ['--import', 'tsx', 'scripts/bundle.ts', 'umbra-hub', 'umbra-agent', 'kubectl-umbra', 'console'];
    if ((await runShowingOutput(process.execPath, bundle)) !== 0) return 1;
  }
  const isSandboxed = await canSandbox();
  const optional: ToolName[] = [
    'helm3',
    'postgres',
    'flux',
    'tofu',
    'python',
    'lua',
    ...(isSandboxed ? (['kube-scheduler', 'kubelet', 'node24'] as const) : []),
  ];
  const settings = await installTools(tools ?? ESSENTIAL, tools ? [] : optional);
  const scratch = temporaryFolder('umbra');
  // PostgreSQL refuses to run as root, and must reach its own folder in here.
  chmodSync(scratch.path, 0o711);
  const env = { ...settings, TMPDIR: scratch.path };
  if (!isSandboxed) return runShowingOutput(process.execPath, nodeArgs, env);
  return runShowingOutput(
    'unshare',
    [...NAMESPACES, 'bash', 'e2e/harness/sandbox.sh', process.execPath, ...nodeArgs],
    env,
  );
}
