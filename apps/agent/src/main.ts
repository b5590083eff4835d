import './heap.js';
import { readFileSync } from 'node:fs';
import { Agent, certificatesIn } from '@umbra/agent';
import { VERSION } from '@umbra/api';
import { Client } from '@umbra/client';
import { isDnsLabel, messageOf } from '@umbra/kube';
import {
  addressArgument,
  commonSettings,
  createLog,
  httpsUrlArgument,
  listArgument,
  runProgram,
  setting,
  SetupError,
  stopSignal,
} from '@umbra/runtime';
import { Command, InvalidArgumentError } from 'commander';
import { serveHealth } from './health.js';

type Flags = {
  hub: string;
  name: string;
  caFile?: string;
  caHash?: string;
  token?: string;
  kubeconfig?: string;
  namespaces?: string[];
  hubRbac: 'accept' | 'refuse';
  listen?: { host: string; port: number };
  keepAlive: number;
  logLevel: string;
};

function nameArgument(text: string): string {
  if (!isDnsLabel(text)) throw new InvalidArgumentError('Give lower-case letters, digits and inner hyphens.');
  return text;
}

function hashArgument(text: string): string {
  if (!/^sha256:[0-9a-f]{64}$/i.test(text.trim()))
    throw new InvalidArgumentError('Give sha256: and 64 hex digits, as `kubectl umbra token create --join` prints it.');
  return text.trim().toLowerCase();
}

function readAuthority(file: string): string {
  try {
    const certificates = certificatesIn(readFileSync(file, 'utf8'));
    if (certificates.length === 0) throw new Error('it holds no PEM certificate');
    return certificates.join('');
  } catch (error) {
    throw new SetupError(
      `cannot use --ca-file ${file}: ${messageOf(error)}; give the ca.crt from the hub's data directory`,
    );
  }
}

async function run(flags: Flags): Promise<void> {
  const signal = stopSignal();
  const agent = new Agent({
    hubUrl: flags.hub.replace(/\/$/, ''),
    name: flags.name,
    ca: flags.caFile === undefined ? undefined : readAuthority(flags.caFile),
    caHash: flags.caHash,
    token: flags.token?.trim() || undefined,
    cluster: Client.fromKubeconfig({ path: flags.kubeconfig }),
    namespaces: flags.namespaces?.length ? flags.namespaces : undefined,
    refuseAccess: flags.hubRbac === 'refuse',
    keepAliveMs: flags.keepAlive,
    log: createLog(flags.logLevel),
  });
  if (flags.listen) await serveHealth(agent, flags.listen);
  await agent.run(signal).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
}

const program = new Command('umbra-agent').description('Joins a cluster to an Umbra hub.').version(VERSION).action(run);
for (const option of [
  setting('--hub <url>', "the hub's URL").argParser(httpsUrlArgument).makeOptionMandatory(),
  setting('--name <name>', 'the name to join under').argParser(nameArgument).makeOptionMandatory(),
  setting('--ca-file <file>', "the hub's CA certificate").conflicts('caHash'),
  setting('--ca-hash <hash>', "the hash of that certificate's key, by which to fetch it").argParser(hashArgument),
  setting('--token <token>', 'a join token, needed only to join'),
  setting('--kubeconfig <file>', "the cluster to run in (default: KUBECONFIG, ~/.kube/config, or the pod's own)"),
  setting('--namespaces <names>', 'the only namespaces to deliver to, for an agent with narrowed rights').argParser(
    listArgument,
  ),
  setting('--hub-rbac <choice>', "whether to take the RBAC that goes with the hub's Grants")
    .choices(['accept', 'refuse'])
    .default('accept'),
  setting(
    '--listen <address>',
    'where to serve /livez, /readyz and /metrics in plain HTTP (default: nowhere)',
  ).argParser(addressArgument),
  ...commonSettings(),
]) {
  program.addOption(option);
}

await runProgram(program);
