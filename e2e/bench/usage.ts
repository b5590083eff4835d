import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

type Process = { readonly pid: number };

function statusMiB({ pid }: Process, field: string): number {
  const [, kibibytes] =
    new RegExp(`^${field}:\\s+(\\d+) kB`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8')) ?? [];
  return Number(kibibytes) / 1024;
}

export const residentMiB = (process: Process): number => statusMiB(process, 'VmRSS');

/** The most that has been resident since it started, or since `resetPeak`. */
export const peakMiB = (process: Process): number => statusMiB(process, 'VmHWM');

export function resetPeak({ pid }: Process): void {
  writeFileSync(`/proc/${pid}/clear_refs`, '5');
}

/** The processor time of all its threads so far. */
export function cpuMs({ pid }: Process): number {
  const nanoseconds = readdirSync(`/proc/${pid}/task`).map((thread) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8')),
  );
  return nanoseconds.reduce((sum, each) => sum + each) / 1e6;
}
