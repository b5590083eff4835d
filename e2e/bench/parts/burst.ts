import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@umbra/client';
import type { KubeObject } from '@umbra/kube';
import { reaches } from '../../harness/index.js';
import type { Teardown } from '../../harness/teardown.js';
import { rounded, type Figure } from '../figure.js';
import { EVERY_CONFIG_MAP, kilobyte, startRig, subscribe, watchArrivals } from '../rig.js';
import { interleaved, ratioOf, repeat, timed, type Sides } from '../timing.js';
import { peakMiB, residentMiB } from '../usage.js';

const OBJECTS = 1000;
const IDLE_MS = 5000;

type Verb = (client: Client, object: KubeObject) => Promise<unknown>;

const apply: Verb = (client, object) => client.apply(object, { fieldManager: 'bench' });
const create: Verb = (client, object) => client.create(object);

export async function* burst(teardown: Teardown): AsyncGenerator<Figure> {
  const fleet = await startRig(teardown, { clusters: 2 });
  const { hub, clusters } = fleet;
  const writers = await subscribe(fleet);
  const arrival = await watchArrivals(fleet, teardown);
  let bursts = 0;
  const send = async (side: keyof Sides<unknown>, write: Verb): Promise<number> => {
    const mark = `burst-${++bursts}`;
    const writeOne = (index: number): Promise<unknown> =>
      Promise.all(writers[side].map((client) => write(client, kilobyte(`${side}/${mark}-${index}`, mark))));
    const elapsed = await timed(() => Promise.all([arrival(mark, OBJECTS), repeat(OBJECTS, writeOne)]));
    // Otherwise the last reports would be paid for by the direct burst that follows.
    await reaches(hub, EVERY_CONFIG_MAP, 'Ready');
    return elapsed;
  };

  await sleep(IDLE_MS);
  const idle = residentMiB(hub);
  yield { work: 'Hub memory, idle', measured: idle, unit: 'MiB', required: 120, aim: 80, karmada: 718 };
  const coldHub = await send('hub', apply);
  yield {
    work: 'Hub memory after the burst',
    measured: residentMiB(hub),
    unit: 'MiB',
    required: 250,
    aim: 150,
    karmada: 2139,
    detail: `peak ${rounded(peakMiB(hub))} MiB`,
  };
  yield {
    work: 'Agent memory after the burst',
    measured: Math.max(...clusters.map(({ agent }) => residentMiB(agent))),
    unit: 'MiB',
    required: 105,
    aim: 80,
    karmada: 125,
    detail: `peak ${rounded(Math.max(...clusters.map(({ agent }) => peakMiB(agent))))} MiB`,
  };
  const cold = { hub: coldHub, direct: await send('direct', apply) };
  yield { work: 'The first burst after a start, before V8 has compiled its path', ...ratioOf(cold, 'ms') };

  const applied = await interleaved({ rounds: 5, warmUp: 2 }, (side) => send(side, apply));
  const bounds = { required: 1.5, aim: 1.1 };
  yield {
    work: '1,000 ConfigMaps applied, until two clusters have them',
    ...ratioOf(applied, 'ms'),
    ...bounds,
    karmada: 32,
  };
  const created = await interleaved({ rounds: 5, warmUp: 1 }, (side) => send(side, create));
  yield { work: 'The same, written with create', ...ratioOf(created, 'ms'), ...bounds };
}
