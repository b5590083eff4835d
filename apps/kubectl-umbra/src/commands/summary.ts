import { describeGroups, type Row, type Summary } from '@umbra/overview';
import { paint, shortened, table } from '../terminal/text.js';

/** Both tables and their headings then fit 24 lines. */
const MAX_ROWS = 8;
/** It leaves room for a missing right, with the user, the object and the cluster. */
const MAX_NOTE_LENGTH = 300;

export function describeSummary({ clusters, subscriptions }: Summary): string[] {
  const causes = subscriptions.slice(0, MAX_ROWS).flatMap(({ name, cause }) => (cause ? [[name, cause]] : []));
  return [
    ...section('Clusters', clusters, ['VERSION', 'NODES'], (row) => [row.version, `${row.readyNodes}/${row.nodes}`]),
    '',
    ...section('Subscriptions', subscriptions, ['CLUSTERS', 'REPLICAS', 'REVISION'], (row) => [
      `${row.readyClusters}/${row.clusters}`,
      `${row.readyReplicas}/${row.replicas}`,
      describeGroups(row.revisions) || '-',
    ]),
    ...(causes.length > 0 ? ['', `${paint('bold', 'Causes')}:`, ...table(causes).map((line) => `  ${line}`)] : []),
  ];
}

function section<T extends Row>(title: string, rows: T[], headings: string[], cells: (row: T) => string[]): string[] {
  if (rows.length === 0) return [`${paint('bold', title)}: none`];
  const ready = rows.filter((row) => row.ready).length;
  const body = rows
    .slice(0, MAX_ROWS)
    .map((row) => [row.name, row.ready ? 'yes' : 'NO', ...cells(row), shortened(row.note, MAX_NOTE_LENGTH)]);
  const lines = table([['NAME', 'READY', ...headings, 'NOTE'], ...body]);
  if (rows.length > MAX_ROWS) lines.push(`and ${rows.length - MAX_ROWS} more`);
  const tally = paint(ready === rows.length ? 'green' : 'yellow', `${ready} of ${rows.length} ready`);
  return [`${paint('bold', title)}: ${tally}`, ...lines.map((line) => `  ${line}`)];
}
