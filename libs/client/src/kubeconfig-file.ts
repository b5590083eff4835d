import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
// The package's index loads every generated API class, which doubles the memory of an idle process.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { messageOf } from '@umbra/kube';
import { parse } from 'yaml';
import { ConfigError } from './errors.js';

export type ExecConfig = {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
  provideClusterInfo?: boolean;
  installHint?: string;
};

/** With the fields that kubectl honours and the library drops. `exec` moves to `plugin`, where the library does not run it. */
export type FullUser = User & { tokenFile?: string; impersonateGroups?: string[]; plugin?: ExecConfig };
export type FullCluster = Cluster & { execConfig?: unknown };

type WrittenUser = { name: string; user?: { tokenFile?: string; 'as-groups'?: string[]; exec?: ExecConfig } };
type WrittenCluster = { name: string; cluster?: { extensions?: { name: string; extension: unknown }[] } };

const EXEC_EXTENSION = 'client.authentication.k8s.io/exec';

/** Finds the configuration where kubectl would. */
export function loadKubeconfig(path: string | undefined): KubeConfig {
  const searched = process.env.KUBECONFIG
    ? process.env.KUBECONFIG.split(delimiter)
    : [join(homedir(), '.kube', 'config')];
  const files = path ? [path] : searched.filter((file) => existsSync(file));
  const merged = new KubeConfig();
  if (files.length === 0) {
    if (!process.env.KUBERNETES_SERVICE_HOST) {
      throw new ConfigError(
        `there is no kubeconfig at ${searched.join(' or ')}, and this is not a pod: set KUBECONFIG`,
      );
    }
    merged.loadFromCluster();
  }
  // The first file to define a name wins. The library's own merge refuses repeated names.
  for (const config of files.map(loadFile)) {
    merged.clusters.push(...config.clusters);
    merged.users.push(...config.users);
    merged.contexts.push(...config.contexts);
    merged.currentContext ||= config.currentContext;
  }
  return merged;
}

function loadFile(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const text = readFileSync(file, 'utf8');
    const { users, clusters } = (parse(text) ?? {}) as { users?: WrittenUser[]; clusters?: WrittenCluster[] };
    config.loadFromString(text.trim() || '{}');
    config.makePathsAbsolute(dirname(resolve(file)));
    config.users = config.users.map((user): FullUser => {
      const written = users?.find(({ name }) => name === user.name)?.user;
      const tokenFile = written?.tokenFile && resolve(dirname(file), written.tokenFile);
      const plugin = written?.exec;
      // A bare name is looked for on PATH.
      if (plugin?.command?.includes(sep)) plugin.command = resolve(dirname(file), plugin.command);
      return { ...user, exec: undefined, plugin, tokenFile, impersonateGroups: written?.['as-groups'] };
    });
    config.clusters = config.clusters.map((cluster): FullCluster => {
      const extensions = clusters?.find(({ name }) => name === cluster.name)?.cluster?.extensions;
      return { ...cluster, execConfig: extensions?.find(({ name }) => name === EXEC_EXTENSION)?.extension };
    });
  } catch (cause) {
    // A YAML error goes on to quote the file, which holds secrets.
    throw new ConfigError(`cannot read the kubeconfig ${file}: ${messageOf(cause).split('\n')[0]}`);
  }
  return config;
}
