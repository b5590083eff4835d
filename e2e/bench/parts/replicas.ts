import { Teardown, until } from '../../harness/index.js';
import { withUnit, type Part } from '../figure.js';
import { startSimulatedFleet } from '../simulation/fleet.js';
import type { Size } from '../size.js';
import { ratioOf } from '../timing.js';
import { cpuMs, peakMiB, residentMiB } from '../usage.js';
import { calm } from './fleet-measures.js';
import { delivery, edits, labelOf } from './fleet.js';

const REPLICAS = 4;

type Cost = { cpuMs: number; mebibytes: number };

/** What the first delivery and ten edits cost the replica that they cost most. Its memory counts from before any join. */
async function busiest(size: Size, replicas: number, teardown: Teardown): Promise<Cost> {
  const fleet = await startSimulatedFleet(teardown, 'postgres', undefined, { replicas });
  const idle = fleet.replicas.map(residentMiB);
  await fleet.join(size.clusters);
  await until('every agent to connect', () => fleet.tally.current === size.clusters, { timeoutMs: 300_000 });
  await calm(fleet);
  const spent = fleet.replicas.map(cpuMs);
  for (const stage of [delivery, edits])
    for await (const { work, measured, unit } of stage(fleet, size))
      console.error(`… ${replicas} on PostgreSQL: ${work}: ${withUnit(measured, unit)}`);
  const cost = {
    cpuMs: Math.max(...fleet.replicas.map((replica, at) => cpuMs(replica) - (spent[at] ?? 0))),
    mebibytes: Math.max(...fleet.replicas.map((replica, at) => peakMiB(replica) - (idle[at] ?? 0))),
  };
  await teardown.run();
  return cost;
}

/** Sets the busiest of four replicas against a lone one, with the same simulated fleet. */
export function replicas(size: Size): Part {
  return async function* (teardown) {
    const [alone, shared] = [await busiest(size, 1, teardown), await busiest(size, REPLICAS, teardown)];
    const bounds = { required: 0.45, aim: 0.3 };
    const label = `${labelOf(size)}, the busiest of ${REPLICAS} replicas`;
    yield {
      work: `${label}: processor time`,
      ...ratioOf({ hub: shared.cpuMs / 1000, direct: alone.cpuMs / 1000 }, 's'),
      ...bounds,
    };
    yield {
      work: `${label}: memory above idle`,
      ...ratioOf({ hub: shared.mebibytes, direct: alone.mebibytes }, 'MiB'),
      ...bounds,
    };
  };
}
