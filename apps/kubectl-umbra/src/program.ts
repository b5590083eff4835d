import { VERSION } from '@umbra/api';
import { Command, CommanderError } from 'commander';
import { addAccept } from './commands/accept.js';
import { addChart } from './commands/chart.js';
import { addChown } from './commands/chown.js';
import { addCluster } from './commands/cluster.js';
import { addCompare } from './commands/compare.js';
import { addConsole } from './commands/console.js';
import { addDoctor } from './commands/doctor.js';
import { addGrant } from './commands/grant.js';
import { addHistory } from './commands/history.js';
import { addKubeconfig } from './commands/kubeconfig.js';
import { addOverride } from './commands/override.js';
import { addPlan } from './commands/plan.js';
import { addProgress } from './commands/progress.js';
import { addPromote } from './commands/promote.js';
import { addRotate } from './commands/rotate.js';
import { addStatus } from './commands/status.js';
import { addSteering } from './commands/steer.js';
import { addSubscribe } from './commands/subscribe.js';
import { addToken } from './commands/token.js';
import { addTree } from './commands/tree.js';
import { addUndo } from './commands/undo.js';
import { addVolume } from './commands/volume.js';
import { addWhy } from './commands/why.js';
import { printableLines } from './terminal/text.js';

const KUBECTL_VERBS = `
Any other command is kubectl's own, and runs against the hub unless you add:
  --cluster-id <cluster>         one cluster, by name or ID
  --all-clusters                 every cluster that you can reach
  --cluster-selector <selector>  those with these labels
logs, exec, attach, cp and port-forward find their clusters themselves.

Examples:
  kubectl umbra apply -f app.yaml
  kubectl umbra get pv
  kubectl umbra get pods --all-clusters
  kubectl umbra logs -f deploy/web
  kubectl umbra exec -it web-0 --cluster-id c1 -- sh
  source <(kubectl umbra completion bash)`;

export function createProgram(args: readonly string[] = []): Command {
  const program = new Command('kubectl umbra')
    .description('Works with a fleet of clusters through an Umbra hub.')
    .option('--kubeconfig <file>', "the kubeconfig that holds the hub's context")
    .option('--context <name>', "the hub's context")
    .option('-n, --namespace <name>', "the namespace (default: the context's)")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(printableLines(text)) })
    .exitOverride()
    .addHelpText('after', KUBECTL_VERBS);
  // The program's flags count anywhere on the line, and `chart` has Helm's `--version`.
  if (!args.includes('chart')) program.version(VERSION);
  const groups = {
    'Seeing:': [addStatus, addProgress, addTree, addWhy, addPlan, addHistory, addCompare, addConsole],
    'Delivering:': [addSubscribe, addChart, addOverride, addSteering, addUndo, addPromote, addCluster, addAccept],
    'Files:': [addVolume],
    'Access:': [addToken, addGrant, addChown, addKubeconfig],
    'Operating:': [addDoctor, addRotate],
  };
  for (const [heading, adders] of Object.entries(groups)) {
    program.commandsGroup(heading);
    for (const add of adders) add(program);
  }
  return program;
}

export async function runProgram(args: string[]): Promise<number> {
  // A reader that has seen enough, as `head` soon has, is no failure.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
  try {
    await createProgram(args).parseAsync(args.length > 0 ? args : ['--help'], { from: 'user' });
    return Number(process.exitCode ?? 0);
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    throw error;
  }
}
