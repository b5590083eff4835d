import type { ActionResult } from '@umbra/client';
import type { OutputOptions } from '../terminal/output.js';
import { printable } from '../terminal/text.js';
import { describeChanges } from './changes.js';

export interface ActionFlags extends OutputOptions {
  dryRun?: boolean;
}

export const DRY_RUN_FLAG = ['--dry-run', 'only show what would change'] as const;

/** The hub's answer to an undo, a promote or a chown: the changes, and then what was done. */
export function describeAction(result: ActionResult, { dryRun }: ActionFlags): string[] {
  const changes = result.groups.length > 0 ? describeChanges(result) : [];
  return [...changes, printable(`${result.message}${dryRun ? ' (dry run)' : ''}`)];
}
