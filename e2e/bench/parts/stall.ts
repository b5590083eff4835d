import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import type { Client } from '@umbra/client';
import { applyAll, configMap, namespace, until } from '../../harness/index.js';
import type { Teardown } from '../../harness/teardown.js';
import { rounded, type Figure } from '../figure.js';
import { startRig, waysIn } from '../rig.js';
import { interleaved, ratioOf, repeat, timed } from '../timing.js';
import { cpuMs, peakMiB, resetPeak, residentMiB } from '../usage.js';

const READERS = 250;
/** Far more for each reader than the sockets on its way can hold. */
const OBJECTS = 400;
const OBJECT_BYTES = 100_000;
const STILL_CPU_MS = 20;

async function openWatch(client: Client): Promise<IncomingMessage> {
  const request = await client.open({ method: 'GET', path: '/api/v1/namespaces/direct/configmaps?watch=true' });
  const [response] = (await once(request.end(), 'response')) as [IncomingMessage];
  if (response.statusCode !== 200) throw new Error(`a watch was answered with ${response.statusCode}`);
  return response.on('error', () => undefined);
}

async function readsToTheEnd(watch: IncomingMessage): Promise<boolean> {
  let events = 0;
  for await (const line of createInterface(watch)) if (line.length > OBJECT_BYTES && ++events === OBJECTS) return true;
  return false;
}

export async function* stall(teardown: Teardown): AsyncGenerator<Figure> {
  const fleet = await startRig(teardown, { clusters: 1 });
  const clients = await waysIn(fleet);
  const cluster = fleet.cluster('c1');
  const programs = Object.entries({ Hub: fleet.hub, Agent: cluster.agent });
  await repeat(OBJECTS, (index) =>
    applyAll(cluster, configMap(`direct/o-${index}`, { filler: 'x'.repeat(OBJECT_BYTES) })),
  );
  const before = programs.map(([, program]) => (resetPeak(program), residentMiB(program)));

  const watches: IncomingMessage[] = [];
  teardown.add(() => watches.forEach((watch) => watch.destroy()));
  await repeat(READERS, async () => watches.push(await openWatch(clients.hub)));
  let spent = -Infinity;
  await until('every stream to stall', () => -spent + (spent = cpuMs(cluster.agent)) < STILL_CPU_MS, {
    intervalMs: 2000,
  });
  for (const [index, [name, program]] of programs.entries()) {
    const detail = `${rounded(before[index] ?? NaN)} MiB before`;
    yield {
      work: `${name} memory at its peak, with ${READERS} stalled readers`,
      measured: peakMiB(program),
      unit: 'MiB',
      detail,
    };
  }

  const times = await interleaved({ rounds: 200, warmUp: 50 }, (side) =>
    timed(() => clients[side].get(namespace('direct'))),
  );
  yield { work: 'A small GET through the same tunnel meanwhile', ...ratioOf(times, 'ms') };
  const cut = watches.filter(({ socket }) => socket.destroyed).length;
  if (cut > 0) throw new Error(`${cut} stalled readers were cut off`);
  if (!(await readsToTheEnd(watches[0] as IncomingMessage))) throw new Error('a reader that went on lost events');
}
