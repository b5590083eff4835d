import type { VolumeEntry } from '@umbra/client';
import { sizeOf } from '../terminal/board.js';
import { show, type OutputOptions } from '../terminal/output.js';
import { table } from '../terminal/text.js';
import { asData } from './copy.js';
import type { VolumeJob } from './fleet-run.js';
import type { Place } from './operands.js';

const TYPE_LETTERS = { file: '-', directory: 'd', symlink: 'l', other: '?' };

export function listJob({ claim, path }: Place, options: OutputOptions): VolumeJob<{ entries: VolumeEntry[] }> {
  return {
    claim,
    work: async ({ volume, signal }) => ({ entries: await volume.list(path, { signal }) }),
    report: (outcomes, { isMany }) => {
      const rows = outcomes.flatMap((outcome) =>
        outcome.status === 'fulfilled' ? outcome.value.entries.map((entry) => [outcome.cluster, ...rowOf(entry)]) : [],
      );
      const heading = ['CLUSTER', 'MODE', 'OWNER', 'SIZE', 'MODIFIED', 'NAME'];
      show(options, { clusters: outcomes.map(asData) }, () =>
        rows.length > 0 ? table([heading, ...rows].map((row) => row.slice(isMany ? 0 : 1))) : [],
      );
    },
  };
}

function rowOf({ name, type, mode, size, modified, uid, gid }: VolumeEntry): string[] {
  const permissions = [...'rwxrwxrwx'].map((letter, index) => (mode & (0o400 >> index) ? letter : '-')).join('');
  return [
    TYPE_LETTERS[type] + permissions,
    `${uid}:${gid}`,
    type === 'file' ? sizeOf(size) : '-',
    modified.toJSON()?.replace('.000', '') ?? '-',
    type === 'directory' ? `${name}/` : name,
  ];
}
