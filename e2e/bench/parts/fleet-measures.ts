import { until } from '../../harness/index.js';
import { rounded, type Figure } from '../figure.js';
import type { SimulatedFleet } from '../simulation/fleet.js';
import { median, percentile } from '../timing.js';
import { cpuMs } from '../usage.js';
import type { Bounds } from './fleet-bounds.js';

const CALM = { cpuMs: 100, intervalMs: 500 };

export function readsFigure(when: string, timings: number[], { reads }: Bounds = { reads: { required: 100 } }): Figure {
  const detail = `${rounded(timings.length)} reads; median ${rounded(median(timings))} ms`;
  return {
    work: `API reads ${when}, 99th percentile`,
    measured: percentile(timings, 0.99),
    unit: 'ms',
    ...reads,
    detail,
  };
}

/** Waits for the hub to finish what it is doing. */
export async function calm({ replicas }: SimulatedFleet): Promise<void> {
  let spent = -Infinity;
  const isCalm = (): boolean =>
    -spent + (spent = replicas.reduce((sum, replica) => sum + cpuMs(replica), 0)) < CALM.cpuMs;
  await until('the hub to be calm', isCalm, { timeoutMs: 300_000, intervalMs: CALM.intervalMs });
}
