import { fork } from 'node:child_process';
import { once, setMaxListeners } from 'node:events';
import { readFileSync } from 'node:fs';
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
import { SimulatedAgent, type Answers, type Tally } from './agent.js';

export type StoreName = 'postgres' | 'crd';

export type SimulatedFleet = {
  hub: Hub;
  tally: Tally;
  join(clusters: number, answers?: Answers): Promise<void>;
  /** The times, in milliseconds, of the API reads that another process made while `work` ran. */
  readingDuring(work: () => Promise<unknown>): Promise<number[]>;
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
): Promise<SimulatedFleet> {
  const hub = await startHub({ store: store && (await startStore(store, teardown)), env });
  teardown.add(() => hub.stop());
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  teardown.add(() => stop.abort());
  const tally = { current: 0, orders: 0, byKey: new Map<string, number>(), lastOrderAt: 0, disconnections: 0 };
  const surroundings = { url: hub.url, ca: readFileSync(hub.caFile, 'utf8'), tally, signal: stop.signal };

  await applyAll(hub, grant('reader', 'reader', { role: 'view', namespaces: ['fleet'] }));
  const { token } = await logIn(hub, 'reader');
  const reader = fork(new URL('reader.ts', import.meta.url), [hub.url, hub.caFile, token], {
    serialization: 'advanced',
  });
  teardown.add(() => reader.kill());
  const tellReader = async (command: 'start' | 'stop'): Promise<number[]> => {
    reader.send(command);
    return ((await once(reader, 'message')) as [number[]])[0];
  };

  return {
    hub,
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
    async readingDuring(work) {
      await tellReader('start');
      await work();
      return tellReader('stop');
    },
  };
}
