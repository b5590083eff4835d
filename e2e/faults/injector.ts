import { setTimeout as sleep } from 'node:timers/promises';
import type { Program, Relay } from '../harness/index.js';
import type { Random } from './random.js';
import type { Rig } from './rig.js';

type Fault = { target: string; name: string; inject(): unknown; heal(): unknown };
type Process = Pick<Program, 'kill' | 'restart' | 'pause' | 'resume'>;

const MAX_FAULT_MS = 2500;

const ofPath = (target: string, relay: Relay): Fault[] => [
  { target, name: 'cut', inject: () => relay.cut(), heal: () => relay.mend() },
  { target, name: 'stall', inject: () => relay.stall(), heal: () => relay.mend() },
];

const ofProcess = (target: string, process: Process): Fault[] => [
  { target, name: 'kill', inject: () => process.kill('SIGKILL'), heal: () => process.restart() },
  { target, name: 'pause', inject: () => process.pause(), heal: () => process.resume() },
];

export function pathFaults({ sites }: Rig): Fault[] {
  return sites.flatMap(({ name, toHub, toApiServer }) => [
    ...ofPath(`${name} to hub`, toHub),
    ...ofPath(`${name} to API server`, toApiServer),
  ]);
}

/** In the order in which they must be healed, since an agent needs its API server and the hub to start. */
export function allFaults(rig: Rig): Fault[] {
  const hub = rig.replicas.flatMap((replica, at) => ofProcess(at === 0 ? 'hub' : `replica ${at + 1}`, replica));
  return [
    ...pathFaults(rig),
    ...rig.sites.flatMap(({ name, apiServer }) => ofProcess(`${name} API server`, apiServer)),
    ...hub,
    ...hub,
    ...rig.sites.flatMap(({ name, agent }) => ofProcess(`${name} agent`, agent)),
  ];
}

/** Breaks up to three things at once, leaves them broken for a while, and mends them. Gives what it did. */
export async function injectRound(faults: readonly Fault[], random: Random): Promise<string[]> {
  const drawn = new Map(
    Array.from({ length: 1 + random.below(3) }, () => random.pick(faults)).map((fault) => [fault.target, fault]),
  );
  const round = [...drawn.values()].sort((a, b) => faults.indexOf(a) - faults.indexOf(b));
  for (const fault of round) await fault.inject();
  await sleep(random.below(MAX_FAULT_MS));
  for (const fault of round) await fault.heal();
  await sleep(random.below(MAX_FAULT_MS / 2));
  return round.map(({ name, target }) => `${name} ${target}`);
}
