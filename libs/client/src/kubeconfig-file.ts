import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
// The package's index loads every generated API class, which doubles the memory of an idle process.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { User } from '@kubernetes/client-node/dist/config_types.js';
import { messageOf } from '@umbra/kube';
import { parse } from 'yaml';
import { ConfigError } from './errors.js';

/** With the fields that kubectl honours and the library drops. */
export type FullUser = User & { tokenFile?: string; impersonateGroups?: string[] };

type WrittenUser = { name: string; user?: { tokenFile?: string; 'as-groups'?: string[] } };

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
    const { users } = (parse(text) ?? {}) as { users?: WrittenUser[] };
    config.loadFromString(text.trim() || '{}');
    config.makePathsAbsolute(dirname(resolve(file)));
    config.users = config.users.map((user): FullUser => {
      const written = users?.find(({ name }) => name === user.name)?.user;
      const tokenFile = written?.tokenFile && resolve(dirname(file), written.tokenFile);
      return { ...user, tokenFile, impersonateGroups: written?.['as-groups'] };
    });
  } catch (cause) {
    // A YAML error goes on to quote the file, which holds secrets.
    throw new ConfigError(`cannot read the kubeconfig ${file}: ${messageOf(cause).split('\n')[0]}`);
  }
  return config;
}
