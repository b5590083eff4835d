import { listSome } from '@umbra/api';
import { VolumeError, type ClusterOutcome, type Volume, type VolumeOptions } from '@umbra/client';
import { messageOf } from '@umbra/kube';
import { counted } from '@umbra/overview';
import type { Command } from 'commander';
import type { ClusterOptions } from '../commands/cluster-options.js';
import { Hub } from '../hub.js';
import { Board } from '../terminal/board.js';
import { destinationsOf, type Destinations } from './clusters.js';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface VolumeFlags extends ClusterOptions, Pick<VolumeOptions, 'image' | 'runAs' | 'fsGroup'> {
  /** In seconds. */
  podRunningTimeout?: number;
}

export interface Visit {
  volume: Volume;
  cluster: string;
  isMany: boolean;
  signal: AbortSignal;
  /** Where this cluster's line of progress is shown. */
  board: Board;
}

export interface VolumeJob<T> {
  claim: string;
  /** Throws if the command cannot work in these clusters. */
  check?: (destinations: Destinations) => void;
  work: (visit: Visit) => Promise<T>;
  /** Prints the results. The failures are printed after them. */
  report: (outcomes: ClusterOutcome<T>[], destinations: Destinations) => void;
}

/** Works on a claim in each chosen cluster. A failure does not stop the rest, and makes the exit code 1. */
export function runOnVolumes<T>(command: Command, flags: VolumeFlags, job: VolumeJob<T>): Promise<void> {
  return Hub.use(command, (hub) =>
    untilStopped(async (signal) => {
      const destinations = await destinationsOf(hub, job.claim, flags, signal);
      job.check?.(destinations);
      const { clusters, skipped, isMany } = destinations;
      const { image, runAs, fsGroup, podRunningTimeout } = flags;
      const board = new Board();
      const outcomes = await hub.client.eachCluster(clusters, (client, cluster) => {
        const volume = client.volume(
          { namespace: hub.namespace, name: job.claim },
          {
            ...{ image, runAs, fsGroup, startTimeoutMs: podRunningTimeout && podRunningTimeout * 1000 },
            onStatus: (status) => board.set(cluster, status),
            onWarning: (warning) => board.say(`warning: ${cluster}: ${warning}`),
          },
        );
        return job.work({ volume, cluster, isMany, signal, board }).finally(() => board.remove(cluster));
      });
      job.report(outcomes, destinations);
      if (skipped.length > 0) board.say(`Skipped ${listSome(skipped, 20)}, where there is no claim ${job.claim}.`);
      const failures = outcomes.filter((outcome) => outcome.status === 'rejected');
      for (const { cluster, reason } of failures) board.say(`error: ${cluster}: ${describeFailure(reason)}`);
      if (failures.length === 0) return;
      process.exitCode = 1;
      const names = listSome(
        failures.map(({ cluster }) => cluster),
        20,
      );
      if (isMany) board.say(`error: failed in ${failures.length} of ${counted(clusters.length, 'cluster')}: ${names}`);
    }),
  );
}

export function describeFailure(error: unknown): string {
  const message = messageOf(error);
  if (error instanceof VolumeError && error.reason === 'PermissionDenied') return `${message}: try --run-as`;
  return message;
}

/** The first signal aborts the work, so that it can clean up, and we then die of it. A second ends us at once. */
async function untilStopped(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const stopping = new AbortController();
  let received: NodeJS.Signals | undefined;
  const release = (): void => STOP_SIGNALS.forEach((name) => process.off(name, stop));
  const stop = (name: NodeJS.Signals): void => {
    received = name;
    release();
    stopping.abort(new Error('interrupted'));
  };
  for (const name of STOP_SIGNALS) process.on(name, stop);
  try {
    await work(stopping.signal);
  } finally {
    release();
    // A shell's loop stops only if we die of the same signal.
    if (received) process.kill(process.pid, received);
  }
}
