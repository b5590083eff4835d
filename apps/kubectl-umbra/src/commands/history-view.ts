import { describeKey, listSome, parseKey } from '@umbra/api';
import type { RevisionChange, RevisionDiff } from '@umbra/client';
import { formatAge } from '@umbra/kube';
import { counted, type HistoryEntry, type RevisionHistory } from '@umbra/overview';
import { diffLines } from '../terminal/diff.js';
import { paint, printable, shortened, table, type Colour } from '../terminal/text.js';

const ACTIONS: Record<RevisionChange['action'], { sign: string; colour: Colour; meaning: string }> = {
  Create: { sign: '+', colour: 'green', meaning: 'added' },
  Update: { sign: '~', colour: 'yellow', meaning: 'changed' },
  Remove: { sign: '-', colour: 'red', meaning: 'removed' },
  Chown: { sign: '@', colour: 'cyan', meaning: 'taken over' },
  Activate: { sign: '~', colour: 'yellow', meaning: 'given its waiting overrides' },
};

const MAX_LISTED = 3;
const MAX_CAUSE_LENGTH = 60;

export function describeHistory({ rolledBackTo, revisions }: RevisionHistory, now: number): string[] {
  if (revisions.length === 0) return ['No Revision is recorded yet.'];
  const rows = revisions.map((entry) => [
    `${entry.revision}${entry.rejected ? ' (rejected)' : ''}`,
    entry.recordedAt ? formatAge(Math.max(0, now - Date.parse(entry.recordedAt))) : '-',
    listSome([...new Set(entry.changes.map(({ user }) => user))], MAX_LISTED) || '-',
    clustersCell(entry),
    entry.recordedAt ? changesCell(entry) : '(being recorded)',
    shortened([...new Set(entry.changes.flatMap(({ cause }) => cause || []))].join('; '), MAX_CAUSE_LENGTH) || '<none>',
  ]);
  const lines = table([['REVISION', 'AGE', 'BY', 'CLUSTERS', 'CHANGES', 'CAUSE'], ...rows]);
  const promotions = revisions.flatMap((entry) => describePromotions(entry, now));
  if (promotions.length > 0) lines.push('', ...promotions);
  if (rolledBackTo === undefined) return lines;
  return [
    ...lines,
    '',
    `Rolled back to Revision ${rolledBackTo}. Edit what was rejected, or run \`kubectl umbra promote --force\`.`,
  ];
}

function describePromotions({ revision, promotions }: HistoryEntry, now: number): string[] {
  return promotions.map(({ user, time, wave, forced }) => {
    const how = `${wave === undefined ? '' : ` to wave ${wave}`}${forced ? ', by force,' : ''}`;
    return printable(
      `${user} promoted Revision ${revision}${how} ${formatAge(Math.max(0, now - Date.parse(time)))} ago.`,
    );
  });
}

function clustersCell({ clusters, currentIn }: HistoryEntry): string {
  const current = new Set(currentIn);
  const arrived = clusters.filter((name) => current.has(name));
  const underWay = clusters.filter((name) => !current.has(name));
  const parts = [listSome(arrived, MAX_LISTED), underWay.length > 0 && `${listSome(underWay, MAX_LISTED)} (not ready)`];
  return parts.filter(Boolean).join('; ') || '<none>';
}

function changesCell({ changes, totalChanges }: HistoryEntry): string {
  const listed = changes.slice(0, MAX_LISTED).map(({ object, action }) => {
    const { kind, name } = parseKey(object);
    return `${ACTIONS[action].sign}${kind}/${name}`;
  });
  if (listed.length === 0) return totalChanges > 0 ? `${totalChanges} that you may not read` : '<none>';
  return listed.join(' ') + (totalChanges > listed.length ? ` and ${totalChanges - listed.length} more` : '');
}

export function describeDiff({ changes, omitted }: RevisionDiff): string[] {
  const sections = changes.flatMap(({ object, action, user, time, cause, before, after }) => {
    const { sign, colour, meaning } = ACTIONS[action];
    const heading = `${sign} ${describeKey(object)} ${meaning} by ${user} at ${time}${cause ? `: ${cause}` : ''}`;
    return [paint(colour, printable(heading)), ...diffLines(before, after).map((line) => `    ${line}`)];
  });
  if (omitted > 0) sections.push(`Left out: ${counted(omitted, 'change')} that you may not read, or that did not fit.`);
  return sections.length > 0 ? sections : ['No template or override changed.'];
}
