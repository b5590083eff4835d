import type { User } from '@umbra/kube';
import type { Source } from '../index/source.js';
import { activeClusters } from '../index/targets.js';
import type { Rejection, Undo } from '../schema.js';
import type { DeliveryState } from '../state.js';
import type { History } from './history.js';
import { parsePartId, type Part, type PartId } from './parts.js';
import { notesOf } from '../index/override-record.js';

/** The parts that make a rejected Revision what it is, when set against the one that was returned to. */
export function rejectedParts(history: History, { base, revision }: Rejection): PartId[] {
  return [...history.changedBetween(base, revision)].flatMap((id) => {
    const part = history.at(id, revision);
    // What is wrong with an activation can be mended in the template or in any of its overrides.
    if (part?.change?.action === 'Activate') return [id, ...history.overridesOf(id)];
    return part?.digest === history.at(id, base)?.digest ? [] : id;
  });
}

function authorsOf(part: Part | undefined): User[] {
  if (part?.type === 'template') return [part.writer];
  return part?.type === 'override'
    ? [part.override, ...(notesOf(part.override).versions.at(-1)?.secrets ?? [])].map(({ writer }) => writer)
    : (part?.authors ?? []);
}

/** Whether those who made the latest change to a part could have made it in every cluster of the source. */
function isMadeForAll({ index, rights }: DeliveryState, source: Source, id: PartId): boolean {
  const part = index.histories.of(source.id).at(id);
  const operation = part?.type === 'removal' ? 'delete' : 'write';
  const { key } = parsePartId(id);
  const authors = source.subscription.spec.delegate ? [] : authorsOf(part);
  return activeClusters(index, source.id).every((cluster) =>
    authors.every((author) => !rights.about(source).denial(author, operation, key, cluster)),
  );
}

/**
 * Whether an undo still holds: the latest Revision was rejected, or has every change of one that was. To edit one of
 * those changes is to send the others, so that counts only from someone who could send it everywhere.
 */
export function isLatestRejected(state: DeliveryState, source: Source, { latest, rejections }: Undo): boolean {
  const history = state.index.histories.of(source.id);
  return rejections.some((rejection) => {
    if (history.latest === latest) return true;
    const ids = rejectedParts(history, rejection);
    const edited = ids.filter((id) => history.at(id)?.digest !== history.at(id, rejection.revision)?.digest);
    return edited.length < ids.length && !edited.some((id) => isMadeForAll(state, source, id));
  });
}
