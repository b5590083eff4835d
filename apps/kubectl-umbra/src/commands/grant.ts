import { UMBRA_API, type Grant, type PolicyRule } from '@umbra/api';
import { timestamp } from '@umbra/kube';
import { Option, type Command } from 'commander';
import { Hub } from '../hub.js';
import { outputOption } from '../terminal/output.js';
import { listed, parseDuration, repeated } from '../values.js';
import { addClusterOptions, chosenClusters, CLUSTER_FLAGS, type ClusterOptions } from './cluster-options.js';
import { examples } from './examples.js';
import { write, type WriteOptions } from './write.js';

interface GrantOptions extends WriteOptions, ClusterOptions {
  user?: string[];
  group?: string[];
  role?: Grant['spec']['role'];
  verb?: string[];
  resource?: string[];
  namespaces?: string[];
  allNamespaces?: boolean;
  proxy?: boolean;
  ttl?: number;
}

export function addGrant(program: Command): void {
  const command = program
    .command('grant')
    .description('Give users rights on the hub and in clusters')
    .argument('<name>', "the Grant's name")
    .option('--user <name>', 'a user to give them to; can be repeated', repeated)
    .option('--group <name>', 'a group to give them to; can be repeated', repeated)
    .addOption(new Option('--role <role>', 'as in Kubernetes').choices(['view', 'edit', 'admin']))
    .option('--verb <verbs>', 'with --resource: verbs to allow, beside any role', listed)
    .option('--resource <resources>', 'with --verb: as PLURAL[.GROUP][/SUBRESOURCE]', listed)
    .option('--namespaces <names>', 'where (default: the current namespace)', listed)
    .addOption(new Option('-A, --all-namespaces', 'everywhere, with cluster-scoped kinds').conflicts('namespaces'));
  addClusterOptions(command)
    .option('--proxy', 'also give live access to those clusters')
    .option('--ttl <duration>', 'end the rights after this long', parseDuration)
    .option('--dry-run', 'check the Grant, and store nothing')
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples(
        'grant team-a --group team-a --role edit -n team-a --cluster-selector env=dev --proxy',
        'grant on-call --user bob --verb get,list --resource pods,pods/log -A --all-clusters --proxy --ttl 8h',
      ),
    )
    .action((name: string, options: GrantOptions) =>
      Hub.use(command, (hub) => write(hub, grantOf(name, hub.namespace, options), options)),
    );
}

function grantOf(name: string, namespace: string, options: GrantOptions): Grant {
  const { user = [], group = [], role, verb, resource, proxy, ttl } = options;
  const clusterSelector = chosenClusters(options);
  if (user.length + group.length === 0) throw new Error('say who gets the rights: --user or --group');
  if (!verb !== !resource) throw new Error('--verb and --resource go together');
  if (!role && !verb) throw new Error('say which rights: --role, or --verb and --resource');
  if (proxy && !clusterSelector) throw new Error(`--proxy needs clusters: ${CLUSTER_FLAGS}`);
  const spec: Grant['spec'] = {
    subjects: [
      ...user.map((each) => ({ kind: 'User' as const, name: each })),
      ...group.map((each) => ({ kind: 'Group' as const, name: each })),
    ],
    role,
    rules: verb && resource?.map((each) => ruleOf(each, verb)),
    namespaces: options.allNamespaces ? ['*'] : (options.namespaces ?? [namespace]),
    clusterSelector,
    proxy,
    expiresAt: ttl ? timestamp(Date.now() + ttl * 1000) : undefined,
  };
  return { apiVersion: UMBRA_API, kind: 'Grant', metadata: { name }, spec };
}

function ruleOf(resource: string, verbs: string[]): PolicyRule {
  const [qualified = '', ...subresource] = resource.split('/');
  const [plural = '', ...group] = qualified.split('.');
  return { apiGroups: [group.join('.')], resources: [[plural, ...subresource].join('/')], verbs };
}
