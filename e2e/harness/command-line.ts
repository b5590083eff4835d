import { writeFileSync } from 'node:fs';
import { basename, delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { releaseFolder, type Release } from './releases.js';
import { run, type RunOptions, type RunResult } from './run.js';
import { tool } from './tools.js';

export type Command = (args: string[], options?: RunOptions) => Promise<RunResult>;

/** The programs that a user would run, all pointed at one kubeconfig. */
export interface CommandLine {
  kubectl: Command;
  /** `kubectl umbra`. */
  umbra: Command;
  helm: Command;
  helm3: Command;
}

const DIST = fileURLToPath(new URL('../../dist', import.meta.url));

/** The path of a bundle from this checkout, or from a release if one is given. */
export function builtProgram(
  name: 'umbra-hub' | 'umbra-agent' | 'kubectl-umbra' | 'client',
  release?: Release,
): string {
  return join(release ? join(releaseFolder(release), 'dist') : DIST, `${name}.js`);
}

/** Caches and settings go under `folder`, never in the user's home. With `release`, the plugin is that release's. */
export function commandLine(kubeconfig: string, folder: string, release?: Release): CommandLine {
  const home = join(folder, `${basename(kubeconfig)}.home`);
  const start = async (program: string, args: string[], options: RunOptions = {}): Promise<RunResult> => {
    const env = {
      PATH: [dirname(await tool('kubectl')), process.env.PATH].join(delimiter),
      KUBECONFIG: kubeconfig,
      KUBECACHEDIR: join(home, 'kubectl'),
      KUBERC: 'off',
      HELM_CACHE_HOME: join(home, 'helm'),
      HELM_CONFIG_HOME: join(home, 'helm'),
      HELM_DATA_HOME: join(home, 'helm'),
    };
    return run(program, args, { ...options, env: { ...env, ...options.env } });
  };
  return {
    kubectl: async (args, options) => start(await tool('kubectl'), args, options),
    helm: async (args, options) => start(await tool('helm'), args, options),
    helm3: async (args, options) => start(await tool('helm3'), args, options),
    umbra: (args, options) => start(process.execPath, [builtProgram('kubectl-umbra', release), ...args], options),
  };
}

export interface KubeconfigContents {
  server: string;
  caFile: string;
  /** As a kubeconfig spells it, such as `{ token }`. */
  user: object;
  namespace?: string;
}

export function writeKubeconfig(path: string, { server, caFile, user, namespace }: KubeconfigContents): string {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'test', cluster: { server, 'certificate-authority': caFile } }],
    users: [{ name: 'test', user }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
    'current-context': 'test',
  };
  writeFileSync(path, JSON.stringify(config, undefined, 2), { mode: 0o600 });
  return path;
}
