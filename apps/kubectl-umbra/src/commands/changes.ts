import { describeKey, listSome, type PlannedChange, type PlanStatus } from '@umbra/api';
import { CHANGE_MEANINGS, planTotals } from '@umbra/overview';
import { diffLines } from '../terminal/diff.js';
import { paint, printable, type Colour } from '../terminal/text.js';

const ACTIONS: Record<PlannedChange['action'], { sign: string; colour: Colour }> = {
  Create: { sign: '+', colour: 'green' },
  Update: { sign: '~', colour: 'yellow' },
  Remove: { sign: '-', colour: 'red' },
  Keep: { sign: '=', colour: 'dim' },
  Hold: { sign: '!', colour: 'yellow' },
};

/** What changes in each cluster, as `plan`, `undo`, `promote` and `chown` print it. */
export function describeChanges({ groups }: PlanStatus): string[] {
  const sections = groups.flatMap(({ clusters, changes }) => [
    paint('bold', printable(`In ${listSome(clusters, 20)}:`)),
    ...changes.flatMap(describeChange),
    '',
  ]);
  return [...sections, planTotals({ groups })];
}

function describeChange({ object, action, before, after, overrides, note }: PlannedChange): string[] {
  const { sign, colour } = ACTIONS[action];
  const meaning = CHANGE_MEANINGS[action];
  const heading = paint(colour, printable(`  ${sign} ${describeKey(object)} ${meaning}${note ? ` (${note})` : ''}`));
  const numbered = overrides?.map((name, at) => `${at + 1}. ${name}`).join(', ');
  const touched = numbered ? [paint('dim', printable(`      overrides: ${numbered}`))] : [];
  return [heading, ...touched, ...(after ? diffLines(before, after).map((line) => `      ${line}`) : [])];
}
