import type { Rejection, Undo } from '../index/source.js';
import type { History } from './history.js';
import type { PartId } from './parts.js';

/** The parts that make a rejected Revision what it is, when set against the one that was returned to. */
export function rejectedParts(history: History, { base, revision }: Rejection): PartId[] {
  return [...history.changedBetween(base, revision)].flatMap((id) => {
    const part = history.at(id, revision);
    // What is wrong with an activation can be mended in the template or in any of its overrides.
    if (part?.change?.action === 'Activate') return [id, ...history.overridesOf(id)];
    return part?.digest === history.at(id, base)?.digest ? [] : id;
  });
}

/** Whether an undo still holds: the latest Revision was rejected, or has every change of one that was. */
export function isLatestRejected(history: History, { latest, rejections }: Undo): boolean {
  return rejections.some((rejection) => {
    if (history.latest === latest) return true;
    const ids = rejectedParts(history, rejection);
    return ids.length > 0 && ids.every((id) => history.at(id)?.digest === history.at(id, rejection.revision)?.digest);
  });
}
