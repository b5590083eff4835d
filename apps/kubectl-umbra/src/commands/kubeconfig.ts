import { randomUUID } from 'node:crypto';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import type { Cluster } from '@umbra/api';
import { hasCode, toYaml } from '@umbra/kube';
import { CLUSTERS, counted, mapBounded } from '@umbra/overview';
import type { Command } from 'commander';
import { Hub } from '../hub.js';
import { askKubectlForJson } from '../relay/kubectl.js';
import { hubUrlOf, proxyUrl, type Kubeconfig } from '../relay/route.js';
import { outputOption, print, show, type OutputOptions } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { printable } from '../terminal/text.js';
import { examples } from './examples.js';

interface KubeconfigOptions extends OutputOptions {
  clusterSelector?: string;
  prefix: string;
  file?: string;
}

export function addKubeconfig(program: Command): void {
  const command = program
    .command('kubeconfig')
    .description('Write a context for each cluster that you can reach and one for /native, for k9s and other tools')
    .option('--cluster-selector <selector>', 'only the clusters with these labels')
    .option('--prefix <text>', "what comes before a cluster's name in its context's", 'umbra-')
    .option('--file <path>', 'write this file, for your eyes only, instead of printing')
    .addOption(outputOption().conflicts('file'))
    .addHelpText('after', examples('kubeconfig --file fleet.yaml && k9s --kubeconfig fleet.yaml --context umbra-c1'))
    .action((options: KubeconfigOptions) => Hub.use(command, (hub) => writeContexts(hub, options)));
}

async function writeContexts(hub: Hub, { clusterSelector, prefix, file, output }: KubeconfigOptions): Promise<void> {
  const own = await askKubectlForJson<Kubeconfig>(['config', 'view', '--minify', '--flatten', ...hub.flags]);
  const [{ cluster } = {}] = own.clusters ?? [];
  const [{ context } = {}] = own.contexts ?? [];
  const names = await withProgress('Trying each cluster', () => reachable(hub, clusterSelector));
  const hubUrl = hubUrlOf(hub.client.server);
  const servers = new Map(names.map((name) => [prefix + name, proxyUrl(hubUrl, name)]));
  // No cluster's name has a dot.
  servers.set(`${prefix}hub.native`, `${hubUrl}/native`);
  const added = [...servers].map(([name, server]) => ({
    cluster: { name, cluster: { ...cluster, server } },
    context: { name, context: { ...context, cluster: name, namespace: hub.namespace } },
  }));
  const isKept = ({ name }: { name: string }): boolean => !servers.has(name);
  const config = {
    ...own,
    clusters: [...(own.clusters ?? []).filter(isKept), ...added.map((each) => each.cluster)],
    contexts: [...(own.contexts ?? []).filter(isKept), ...added.map((each) => each.context)],
  };
  if (file === undefined) return show({ output: output ?? 'yaml' }, config, () => []);
  writePrivately(file, toYaml(config));
  print([`Wrote contexts for the hub, its /native API and ${counted(names.length, 'cluster')} to ${printable(file)}.`]);
}

/** An offline cluster counts: its context will work once it is back. */
async function reachable({ client }: Hub, labelSelector: string | undefined): Promise<string[]> {
  const { items } = await client.list<Cluster>(CLUSTERS, { labelSelector });
  const names = await mapBounded(items, ({ metadata: { name } }) =>
    client
      .cluster(name)
      .request({ path: '/version', timeoutMs: 10_000 })
      .then(
        () => [name],
        (error: unknown) => (hasCode(error, 403) ? [] : [name]),
      ),
  );
  return names.flat();
}

/** Writing in place would keep an existing file's permissions. */
function writePrivately(file: string, contents: string): void {
  const draft = `${file}.${randomUUID()}`;
  try {
    writeFileSync(draft, contents, { mode: 0o600, flag: 'wx' });
    renameSync(draft, file);
  } catch (cause) {
    rmSync(draft, { force: true });
    throw new Error(`cannot write ${file}: ${(cause as NodeJS.ErrnoException).code}`, { cause });
  }
}
