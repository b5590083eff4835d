import { rounded, type Figure } from './figure.js';

export type Sides<T> = { hub: T; direct: T };

export const AT_A_TIME = 16;

export function percentile(samples: readonly number[], share: number): number {
  const value = samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * share) - 1];
  if (value === undefined) throw new Error('nothing was measured');
  return value;
}

export const median = (samples: readonly number[]): number => percentile(samples, 0.5);

/** In milliseconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

export async function repeat(
  count: number,
  work: (index: number) => Promise<unknown>,
  atATime = AT_A_TIME,
): Promise<void> {
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: atATime }, worker));
}

/** The median of each side's samples. The sides take turns at going first, so a drifting machine favours neither. */
export async function interleaved(
  { rounds, warmUp }: { rounds: number; warmUp: number },
  sample: (side: keyof Sides<unknown>, round: number) => Promise<number>,
): Promise<Sides<number>> {
  const samples: Sides<number[]> = { hub: [], direct: [] };
  for (let round = 0; round < warmUp + rounds; round++) {
    for (const side of round % 2 === 0 ? (['hub', 'direct'] as const) : (['direct', 'hub'] as const)) {
      const value = await sample(side, round);
      if (round >= warmUp) samples[side].push(value);
    }
  }
  return { hub: median(samples.hub), direct: median(samples.direct) };
}

export function ratioOf({ hub, direct }: Sides<number>, unit: string): Pick<Figure, 'measured' | 'unit' | 'detail'> {
  return { measured: hub / direct, unit: '×', detail: `${rounded(hub)} against ${rounded(direct)} ${unit}` };
}
