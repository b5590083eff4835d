import { isAgentOutdated, PATH, VERSION, type AgentHealth, type Cluster, type HubHealth } from '@umbra/api';
import { hasCode, messageOf } from '@umbra/kube';
import { CLUSTERS, conditionOf, counted, mapBounded } from '@umbra/overview';
import type { Command } from 'commander';
import { Hub } from '../hub.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { paint, printable } from '../terminal/text.js';
import { examples } from './examples.js';
import { agentFindings, CHECKS, clusterFindings, hubFindings, type Finding, type Timed } from './findings.js';

type Diagnosis = { findings: Finding[]; checked: readonly Finding['check'][]; clusters: number };

const TIMEOUT_MS = 15_000;
const COLOURS = { error: 'red', warning: 'yellow', note: 'bold' } as const;

async function ask<T>({ client }: Hub, path: string): Promise<Timed<T>> {
  const askedAt = Date.now();
  const answer = await client.request<T>({ method: 'GET', path, timeoutMs: TIMEOUT_MS });
  return { answer, askedAt, answeredAt: Date.now() };
}

async function askAgent(hub: Hub, cluster: Cluster, health: Timed<HubHealth>): Promise<Finding[]> {
  const { name } = cluster.metadata;
  const isReachable = conditionOf(cluster, 'Ready')?.status === 'True' || cluster.status?.hold !== undefined;
  try {
    if (!isReachable) throw new Error('it is not Ready');
    const answer = await ask<AgentHealth>(hub, `/clusters/${name}/proxy${PATH.agentHealth}`);
    return [...agentFindings(name, answer, health)];
  } catch (error) {
    const isOutdated = isAgentOutdated(cluster.status ?? {}, health.answer.version);
    const problem = `The rights and the clock of the agent of ${name} were not checked: ${isOutdated ? 'it is too old' : messageOf(error)}`;
    return [
      {
        check: 'rights',
        severity: isReachable ? 'warning' : 'note',
        problem,
        remedy: 'Mend that, and run this again.',
      },
    ];
  }
}

async function examine(hub: Hub): Promise<Diagnosis> {
  const health = await ask<HubHealth>(hub, PATH.health);
  const { items } = await hub.client.list<Cluster>(CLUSTERS);
  const ofClusters = await mapBounded(items, async (cluster) => [
    ...clusterFindings(cluster, health.answer),
    ...(await askAgent(hub, cluster, health)),
  ]);
  return { findings: [...hubFindings(health, VERSION), ...ofClusters.flat()], checked: CHECKS, clusters: items.length };
}

function remedyFor(error: unknown): string {
  if (hasCode(error, 401) || hasCode(error, 403)) return "Use an administrator's kubeconfig that is up to date.";
  if (hasCode(error, 404)) return 'Upgrade the hub, which is older than this command.';
  if (hasCode(error, 503)) return 'If that names the store, bring it back or give it room.';
  return 'Check --kubeconfig and --context, and that the hub is running.';
}

function describe({ findings, checked, clusters }: Diagnosis): string[] {
  const lines = CHECKS.flatMap((check) => {
    const own = findings.filter((finding) => finding.check === check);
    const heading = check.padEnd(14);
    if (own.length === 0) return [heading + (checked.includes(check) ? paint('green', 'ok') : 'not checked')];
    return own.flatMap(({ severity, problem, remedy }) => [
      `${heading}${paint(COLOURS[severity], severity)}: ${printable(problem)}`,
      `${' '.repeat(heading.length + 2)}${printable(remedy)}`,
    ]);
  });
  const count = (severity: string): string =>
    counted(findings.filter((each) => each.severity === severity).length, severity);
  return [...lines, '', `${count('error')} and ${count('warning')}, in the hub and ${counted(clusters, 'cluster')}.`];
}

export function addDoctor(program: Command): void {
  program
    .command('doctor')
    .description("Check the hub, its store, versions, certificates, clocks and each agent's rights")
    .addOption(outputOption())
    .addHelpText('after', examples('doctor', 'doctor -o json'))
    .action(async (options: OutputOptions, command: Command) => {
      let diagnosis: Diagnosis = { findings: [], checked: [], clusters: 0 };
      await Hub.use(command, async (hub) => {
        diagnosis = await withProgress('Checking', () => examine(hub));
      }).catch((error: unknown) => {
        diagnosis.findings.push({
          check: 'hub',
          severity: 'error',
          problem: messageOf(error),
          remedy: remedyFor(error),
        });
      });
      show(options, diagnosis, () => describe(diagnosis));
      if (diagnosis.findings.some(({ severity }) => severity === 'error')) process.exitCode = 1;
    });
}
