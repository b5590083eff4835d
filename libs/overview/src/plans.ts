import type { PlannedChange, PlanStatus } from '@umbra/api';
import { counted } from './words.js';

/** Each follows the object's name. */
export const CHANGE_MEANINGS: Record<PlannedChange['action'], string> = {
  Create: 'is created',
  Update: 'changes',
  Remove: 'is removed',
  Keep: 'is no longer sent, and stays',
  Hold: 'is held',
};

export function planTotals({ groups }: PlanStatus): string {
  const total = (action: PlannedChange['action']): number =>
    groups.reduce(
      (sum, { clusters, changes }) => sum + clusters.length * changes.filter((each) => each.action === action).length,
      0,
    );
  const clusters = counted(groups.flatMap((group) => group.clusters).length, 'cluster');
  const held = total('Hold') > 0 ? ` ${total('Hold')} held.` : '';
  return `${total('Create')} to create, ${total('Update')} to change, ${total('Remove')} to remove, in ${clusters}.${held}`;
}
