import { join } from 'node:path';
import type { ClusterOutcome, CopyProgress, CopyResult } from '@umbra/client';
import { messageOf } from '@umbra/kube';
import { counted } from '@umbra/overview';
import { progressBar, sizeOf } from '../terminal/board.js';
import { show, type OutputOptions } from '../terminal/output.js';
import { printable } from '../terminal/text.js';
import type { VolumeJob } from './fleet-run.js';
import type { Copy } from './operands.js';

export function copyJob({ claim, path, direction, local }: Copy, options: OutputOptions): VolumeJob<CopyResult> {
  return {
    claim,
    work: ({ volume, cluster, isMany, signal, board }) => {
      let started: number | undefined;
      const onProgress = ({ bytes, totalBytes }: CopyProgress): void => {
        started ??= performance.now();
        board.set(cluster, progressBar(bytes, totalBytes, performance.now() - started));
      };
      const call = { signal, onProgress: process.stderr.isTTY ? onProgress : undefined };
      if (direction === 'upload') return volume.upload(local, path, call);
      return volume.download(path, isMany ? `${join(local, folderOf(cluster))}/` : local, call);
    },
    report: (outcomes) =>
      show(options, { clusters: outcomes.map(asData) }, () =>
        outcomes
          .filter((outcome) => outcome.status === 'fulfilled')
          .map(({ cluster, value }) =>
            printable(`${cluster}: ${direction}ed ${counted(value.files, 'file')}, ${sizeOf(value.bytes)}`),
          ),
      ),
  };
}

/** The name comes from the hub, which must not be able to choose where a download lands. */
function folderOf(cluster: string): string {
  if (/^[a-z\d][\w.-]*$/i.test(cluster)) return cluster;
  throw new Error('its name cannot be that of a directory');
}

/** One cluster's outcome, for `--output`. */
export function asData(outcome: ClusterOutcome<object>): object {
  const { cluster } = outcome;
  return outcome.status === 'fulfilled' ? { cluster, ...outcome.value } : { cluster, error: messageOf(outcome.reason) };
}
