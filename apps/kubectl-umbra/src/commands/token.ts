import { caHashOf, PATH, type Token } from '@umbra/api';
import { formatAge, toYaml, type Labels } from '@umbra/kube';
import { counted, joinCommands, TOKENS } from '@umbra/overview';
import { Option, type Command } from 'commander';
import { Hub } from '../hub.js';
import { agentChart } from '../package-files.js';
import { outputOption, print, show, type OutputOptions } from '../terminal/output.js';
import { printable, table } from '../terminal/text.js';
import { parseCount, parseDuration, parseLabels, repeated } from '../values.js';
import { examples } from './examples.js';

interface CreateOptions extends OutputOptions {
  join?: boolean;
  uses?: number;
  labels?: Labels;
  clusterId?: string;
  manualApproval?: boolean;
  user?: string;
  group?: string[];
  ttl?: number;
}

export function addToken(program: Command): void {
  const token = program.command('token').description('Create, list and revoke tokens to join or log in with');
  const forJoining = (flags: string, description: string): Option => new Option(flags, description).conflicts('user');
  token
    .command('create')
    .description('Create a token. Its secret is shown this once')
    .addOption(forJoining('--join', 'for an agent to join with'))
    .addOption(forJoining('--uses <count>', 'how many clusters may join (default: 1)').argParser(parseCount))
    .addOption(forJoining('--labels <labels>', 'KEY=VALUE,... for those clusters').argParser(parseLabels))
    .addOption(forJoining('--cluster-id <name>', 'an existing Cluster that the agent may take over'))
    .addOption(forJoining('--manual-approval', 'wait for `kubectl certificate approve`'))
    .option('--user <name>', 'for this user to log in with')
    .addOption(new Option('--group <name>', "one of the user's groups").argParser(repeated).conflicts('join'))
    .option('--ttl <duration>', 'its lifetime (default: 1h to join, 24h for a user)', parseDuration)
    .addOption(outputOption('token', 'kubeconfig'))
    .addHelpText(
      'after',
      examples(
        'token create --join --labels env=dev',
        'token create --user alice --group team-a -o kubeconfig > alice.kubeconfig',
      ),
    )
    .action((options: CreateOptions, command: Command) => {
      if (!options.join && !options.user) throw new Error('say what the token is for: --join, or --user NAME');
      if (options.join && options.output === 'kubeconfig') throw new Error('-o kubeconfig needs --user');
      return Hub.use(command, (hub) => create(hub, options));
    });
  token
    .command('list')
    .description('List tokens, without their secrets')
    .addOption(outputOption())
    .action((options: OutputOptions, command: Command) => Hub.use(command, (hub) => list(hub, options)));
  token
    .command('revoke')
    .description('Revoke tokens, by the names that `token list` shows')
    .argument('<tokens...>')
    .action((names: string[], _: object, command: Command) =>
      Hub.use(command, async ({ client }) => {
        for (const name of names) {
          await client.delete({ ...TOKENS, name });
          print([`token/${printable(name)} revoked`]);
        }
      }),
    );
}

async function create(hub: Hub, options: CreateOptions): Promise<void> {
  const { uses, labels, clusterId, manualApproval, user, group, ttl, output } = options;
  const spec: Token['spec'] = user
    ? { user: { name: user, groups: group } }
    : { join: { uses, labels, cluster: clusterId, approval: manualApproval ? 'Manual' : undefined } };
  // Fetched first: a failure after the create would lose the only copy of the secret.
  const ca = await hub.client.text({ path: PATH.caCertificate });
  const metadata = { generateName: user ? 'user-' : 'join-' };
  const token = (await hub.client.create({ ...TOKENS, metadata, spec: { ...spec, ttlSeconds: ttl } })) as Token;
  const { token: secret = '', hubUrl = hub.client.server } = token.status ?? {};
  if (user && output === 'kubeconfig') {
    const cluster = { server: hubUrl, 'certificate-authority-data': Buffer.from(ca).toString('base64') };
    const context = { cluster: 'umbra', user, namespace: hub.isNamespaceGiven ? hub.namespace : undefined };
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'umbra', cluster }],
      users: [{ name: user, user: { token: secret } }],
      contexts: [{ name: 'umbra', context }],
      'current-context': 'umbra',
    };
    process.stdout.write(toYaml(config));
  } else if (output === 'token' || (user && !output)) print([printable(secret)]);
  else show(options, token, () => joinInstructions(token, { hubUrl, secret, caHash: caHashOf(ca) }).map(printable));
}

function joinInstructions(token: Token, given: { hubUrl: string; secret: string; caHash: string }): string[] {
  const { uses = 1, cluster: name = 'NAME' } = token.spec.join ?? {};
  const commands = joinCommands({ ...given, name, chart: agentChart() });
  return [
    `# Token ${token.metadata.name} lets ${counted(uses, 'cluster')} join until ${token.status?.expiresAt}.`,
    `# With the joining cluster's kubeconfig${name === 'NAME' ? ', and its name for NAME' : ''}, run:`,
    ...commands.helm,
    '',
    '# Or run the agent as a process:',
    ...commands.process,
  ];
}

async function list({ client }: Hub, options: OutputOptions): Promise<void> {
  const { items } = await client.list<Token>(TOKENS);
  const row = ({ metadata, spec: { user, join }, status }: Token): string[] => {
    const leftMs = Date.parse(status?.expiresAt ?? '') - Date.now();
    const labels = Object.entries(join?.labels ?? {}).map(([key, value]) => `${key}=${value}`);
    return [
      metadata.name,
      user ? `user ${user.name}` : `join${join?.cluster ? ` as ${join.cluster}` : ''}`,
      (user?.groups ?? labels).join(',') || '<none>',
      join ? `${status?.usedBy?.length ?? 0}/${join.uses ?? 1}` : '-',
      leftMs > 0 ? `in ${formatAge(leftMs)}` : 'expired',
    ];
  };
  show(options, { apiVersion: 'v1', kind: 'List', items }, () =>
    table([['NAME', 'FOR', 'GROUPS/LABELS', 'USED', 'EXPIRES'], ...items.map(row)]),
  );
}
