import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Rig } from './rig.js';

export type Sample = Record<string, number>;

const MIB = 1024 * 1024;
/** How far the last quarter of a soak may be above the second, which is after everything has warmed up. */
const MAX_GROWTH = 1.15;

function residentMiB(pid: number): number {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

function sockets(pid: number): number {
  return readdirSync(`/proc/${pid}/fd`).filter((fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`).startsWith('socket:');
    } catch {
      return false;
    }
  }).length;
}

export function sample({ hub, sites }: Rig): Sample {
  const storeBytes = readdirSync(hub.dataDir)
    .filter((name) => name.startsWith('umbra.db'))
    .reduce((sum, name) => sum + statSync(join(hub.dataDir, name)).size, 0);
  const processes = [
    ['hub', hub.pid] as const,
    ...sites.map(({ name, agent }) => [`${name} agent`, agent.pid] as const),
  ];
  const measures = processes.flatMap(([name, pid]): [string, number][] => [
    [`${name} MiB`, residentMiB(pid)],
    [`${name} sockets`, sockets(pid)],
  ]);
  return { ...Object.fromEntries(measures), 'store MiB': storeBytes / MIB };
}

/** The median of each measure in the second quarter and in the last. */
export function trends(samples: readonly Sample[]): { measure: string; early: number; late: number; flat: boolean }[] {
  const median = (quarter: number, measure: string): number => {
    const values = samples
      .slice((samples.length * quarter) / 4, (samples.length * (quarter + 1)) / 4)
      .map((taken) => taken[measure] ?? NaN);
    return Number(values.sort((a, b) => a - b)[values.length >> 1]?.toFixed(1));
  };
  return Object.keys(samples[0] ?? {}).map((measure) => {
    const [early, late] = [median(1, measure), median(3, measure)];
    // A pool of connections holds a few more or fewer at any moment.
    return {
      measure,
      early,
      late,
      flat: late <= Math.max(early * MAX_GROWTH, measure.endsWith('sockets') ? early + 3 : 0),
    };
  });
}
