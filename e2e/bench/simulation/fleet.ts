import { fork } from 'node:child_process';
import { once, setMaxListeners } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  applyAll,
  grant,
  logIn,
  mintToken,
  startCluster,
  startHub,
  startPostgres,
  type Hub,
} from '../../harness/index.js';
import type { Teardown } from '../../harness/teardown.js';
import { repeat } from '../timing.js';
import type { Release } from '../../harness/releases.js';
import type { Timings } from './reader.js';
import { SimulatedAgent, type Answers, type Tally } from './agent.js';

export type StoreName = 'postgres' | 'crd';

export type SimulatedFleet = {
  hub: Hub;
  /** All of them, `hub` first. */
  replicas: Hub[];
  tally: Tally;
  join(clusters: number, answers?: Answers): Promise<void>;
  /** The times, in milliseconds, of the API reads that another process made while `work` ran. */
  readingDuring(work: () => Promise<unknown>): Promise<number[]>;
  /** The same, and the times of its probes of `/readyz`. */
  probingDuring(work: () => Promise<unknown>): Promise<Timings>;
};

const JOINS_PER_TOKEN = 100;

async function startStore(name: StoreName, teardown: Teardown): Promise<string> {
  const server = await (name === 'postgres' ? startPostgres() : startCluster({ controllers: false }));
  teardown.add(() => server.stop());
  return 'url' in server ? server.url : `crd:${server.kubeconfig}?namespace=default`;
}

/** The real hub, for simulated agents in this process to join. */
export async function startSimulatedFleet(
  teardown: Teardown,
  store?: StoreName,
  env?: NodeJS.ProcessEnv,
  { replicas: count = 1, release }: { replicas?: number; release?: Release } = {},
): Promise<SimulatedFleet> {
  const options = { store: store && (await startStore(store, teardown)), env, release };
  const hub = await startHub(options);
  teardown.add(() => hub.stop());
  const replicas = [hub];
  while (replicas.length < count) {
    const replica = await startHub({
      ...options,
      flags: ['--encryption-key-file', join(hub.dataDir, 'encryption.key')],
    });
    teardown.add(() => replica.stop());
    replicas.push(replica);
  }
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  teardown.add(() => stop.abort());
  const tally = { current: 0, orders: 0, byKey: new Map<string, number>(), lastOrderAt: 0, disconnections: 0 };
  const surroundings = {
    urls: replicas.map(({ url }) => url),
    ca: readFileSync(hub.caFile, 'utf8'),
    tally,
    signal: stop.signal,
  };

  await applyAll(hub, grant('reader', 'reader', { role: 'view', namespaces: ['fleet'] }));
  const { token } = await logIn(hub, 'reader');
  const reader = fork(new URL('reader.ts', import.meta.url), [hub.url, hub.caFile, token], {
    serialization: 'advanced',
  });
  teardown.add(() => reader.kill());
  const tellReader = async (command: 'start' | 'probe too' | 'stop'): Promise<Timings> => {
    reader.send(command);
    return ((await once(reader, 'message')) as [Timings])[0];
  };
  const during = async (command: 'start' | 'probe too', work: () => Promise<unknown>): Promise<Timings> => {
    await tellReader(command);
    await work();
    return tellReader('stop');
  };

  return {
    hub,
    replicas,
    tally,
    async join(clusters, answers) {
      const tokens: Promise<string>[] = [];
      await repeat(clusters, async (index) => {
        const token = (tokens[Math.floor(index / JOINS_PER_TOKEN)] ??= mintToken(hub, {
          join: { uses: JOINS_PER_TOKEN },
        }));
        await new SimulatedAgent(`c${index}`, { ...surroundings, answers }).join(await token);
      });
    },
    readingDuring: async (work) => (await during('start', work)).reads,
    probingDuring: (work) => during('probe too', work),
  };
}
