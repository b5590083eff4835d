import { valueAt, type Labels } from '@umbra/kube';
import type { Cluster } from './cluster.js';
import { builtProgram } from './command-line.js';
import { Daemon } from './daemon.js';
import type { Hub } from './hub.js';
import { temporaryFolder } from './leftovers.js';
import { startProgram, type Program } from './program.js';
import { conditionOf } from './readiness.js';
import type { Release } from './releases.js';
import { Teardown } from './teardown.js';

export interface AgentOptions {
  hub: Hub;
  cluster: Cluster;
  name: string;
  labels?: Labels;
  /** The default is a new one, good for one join with `labels`. */
  token?: string;
  flags?: string[];
  env?: NodeJS.ProcessEnv;
  /** Runs the agent of this release, instead of this checkout's. */
  release?: Release;
}

export interface Agent extends Program {
  name: string;
}

const UMBRA_API = 'umbra.dev/v1alpha1';

export async function createJoinToken(hub: Hub, labels?: Labels): Promise<string> {
  const spec = { join: { uses: 1, labels }, ttlSeconds: 3600 };
  const created = await hub.client.create({
    apiVersion: UMBRA_API,
    kind: 'Token',
    metadata: { generateName: 'join-' },
    spec,
  });
  const token = valueAt(created, ['status', 'token']);
  if (typeof token !== 'string') throw new Error('the hub made a Token, but gave no status.token');
  return token;
}

/** The built agent, as a process of its own. It counts as started once the hub calls its Cluster ready, or held. */
export function startAgent(options: AgentOptions): Promise<Agent> {
  const { hub, cluster, name, labels, token, flags = [], env, release } = options;
  return Teardown.onFailure(async (teardown) => {
    const { path: folder, remove } = temporaryFolder('agent');
    teardown.add(remove);
    const args = [builtProgram('umbra-agent', release), '--hub', hub.url, '--ca-file', hub.caFile, '--name', name];
    args.push('--token', token ?? (await createJoinToken(hub, labels)), '--kubeconfig', cluster.kubeconfig, ...flags);
    const ready = async (): Promise<boolean> => {
      const record = await hub.client.get({ apiVersion: UMBRA_API, kind: 'Cluster', name });
      const { status, reason } = conditionOf(record, 'Ready') ?? {};
      return status === 'True' || reason === 'HubNotAccepted';
    };
    const daemon = new Daemon({ name: `agent-${name}`, program: process.execPath, args, folder, env, ready });
    return Object.assign(await startProgram(daemon, teardown), { name });
  });
}
