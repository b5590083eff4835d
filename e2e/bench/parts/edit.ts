import { setTimeout as sleep } from 'node:timers/promises';
import type { Teardown } from '../../harness/teardown.js';
import type { Figure } from '../figure.js';
import { kilobyte, startRig, subscribe, watchArrivals } from '../rig.js';
import { interleaved, ratioOf, timed } from '../timing.js';

/** Lets most of what follows an edit, such as its reports, fall outside the next sample. */
const GAP_MS = 20;

export async function* edit(teardown: Teardown): AsyncGenerator<Figure> {
  const fleet = await startRig(teardown, { clusters: 2 });
  const writers = await subscribe(fleet);
  const arrival = await watchArrivals(fleet, teardown);
  const times = await interleaved({ rounds: 300, warmUp: 100 }, async (side, round) => {
    const mark = `${side}-${round}`;
    const object = kilobyte(`${side}/edited`, mark);
    await sleep(GAP_MS);
    const arrived = arrival(mark, 1);
    const written = writers[side].map((client) => client.apply(object, { fieldManager: 'bench' }));
    const [elapsed] = await Promise.all([timed(() => arrived), ...written]);
    return elapsed;
  });
  yield {
    work: 'One 1 KB edit, until two clusters have it',
    ...ratioOf(times, 'ms'),
    required: 2,
    aim: 1.3,
    karmada: 6.7,
  };
}
