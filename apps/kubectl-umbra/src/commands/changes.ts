import { describeKey, listSome, type PlannedChange, type PlanStatus } from '@umbra/api';
import { diffLines } from '../terminal/diff.js';
import { counted, paint, printable, type Colour } from '../terminal/text.js';

const ACTIONS: Record<PlannedChange['action'], { sign: string; colour: Colour; meaning: string }> = {
  Create: { sign: '+', colour: 'green', meaning: 'is created' },
  Update: { sign: '~', colour: 'yellow', meaning: 'changes' },
  Remove: { sign: '-', colour: 'red', meaning: 'is removed' },
  Keep: { sign: '=', colour: 'dim', meaning: 'is no longer sent, and stays' },
  Hold: { sign: '!', colour: 'yellow', meaning: 'is held' },
};

/** What changes in each cluster, as `plan`, `undo`, `promote` and `chown` print it. */
export function describeChanges({ groups }: PlanStatus): string[] {
  const sections = groups.flatMap(({ clusters, changes }) => [
    paint('bold', printable(`In ${listSome(clusters, 20)}:`)),
    ...changes.flatMap(describeChange),
    '',
  ]);
  const total = (action: PlannedChange['action']): number =>
    groups.reduce(
      (sum, { clusters, changes }) => sum + clusters.length * changes.filter((each) => each.action === action).length,
      0,
    );
  const clusters = counted(groups.flatMap((group) => group.clusters).length, 'cluster');
  const held = total('Hold') > 0 ? ` ${total('Hold')} held.` : '';
  return [
    ...sections,
    `${total('Create')} to create, ${total('Update')} to change, ${total('Remove')} to remove, in ${clusters}.${held}`,
  ];
}

function describeChange({ object, action, before, after, overrides, note }: PlannedChange): string[] {
  const { sign, colour, meaning } = ACTIONS[action];
  const heading = paint(colour, printable(`  ${sign} ${describeKey(object)} ${meaning}${note ? ` (${note})` : ''}`));
  const numbered = overrides?.map((name, at) => `${at + 1}. ${name}`).join(', ');
  const touched = numbered ? [paint('dim', printable(`      overrides: ${numbered}`))] : [];
  return [heading, ...touched, ...(after ? diffLines(before, after).map((line) => `      ${line}`) : [])];
}
