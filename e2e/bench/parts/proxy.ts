import { applyAll, configMap } from '../../harness/index.js';
import type { Teardown } from '../../harness/teardown.js';
import type { Figure } from '../figure.js';
import { startRig, waysIn } from '../rig.js';
import { interleaved, ratioOf, repeat, timed, type Sides } from '../timing.js';

const GETS_PER_ROUND = 2000;

export async function* proxy(teardown: Teardown): AsyncGenerator<Figure> {
  const fleet = await startRig(teardown, { clusters: 1 });
  const clients = await waysIn(fleet);
  const small = configMap('direct/small');
  await applyAll(fleet.cluster('c1'), small);
  const get = (side: keyof Sides<unknown>): Promise<unknown> => clients[side].get(small);

  const rates = await interleaved(
    { rounds: 5, warmUp: 2 },
    async (side) => GETS_PER_ROUND / ((await timed(() => repeat(GETS_PER_ROUND, () => get(side)))) / 1000),
  );
  const times = await interleaved({ rounds: 1000, warmUp: 100 }, (side) => timed(() => get(side)));
  yield { work: 'A small GET through the proxy', ...ratioOf(times, 'ms'), required: 2.5, aim: 1.5, karmada: 4 };
  yield {
    work: 'Proxied GETs a second, 16 at a time',
    ...ratioOf(rates, 'a second'),
    moreIsBetter: true,
    required: 0.45,
    aim: 0.7,
    karmada: 0.22,
  };
}
