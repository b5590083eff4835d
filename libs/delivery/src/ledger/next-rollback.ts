import { isLatestRejected } from '../revisions/rejection.js';
import { isOverruled, undoInForce } from '../revisions/undo.js';
import type { Failure } from '../rollout/rollout-step.js';
import type { AutomaticUndo, Ledger } from '../schema.js';
import type { Step } from './step.js';

export type Rollback = Pick<Ledger, 'undoneAt' | 'rolledBackTo' | 'rejected' | 'automaticUndo'>;

function rejecting(
  { index, source, previous }: Step,
  test: (number: number, wasRejected: boolean) => boolean,
): number[] | undefined {
  const { numbers } = index.histories.of(source.id);
  const rejected = numbers.filter((number) => test(number, previous?.rejected?.includes(number) === true));
  return rejected.length > 0 ? rejected.reverse() : undefined;
}

/** A person's undo rejects every Revision after the one that it returns to. */
function afterUndo(step: Step): Rollback {
  const { index, source, previous } = step;
  const { id, undo } = source;
  if (!undo && !previous?.rejected) return {};
  const { latest } = index.histories.of(id);
  const held = previous?.undoneAt !== undo?.at || previous?.rolledBackTo !== undefined;
  const rolledBackTo = undoInForce(step, source)?.to;
  const rejected = rejecting(step, (number, wasRejected) =>
    undo && held && number >= undo.to
      ? number > undo.to && (rolledBackTo !== undefined || number < latest)
      : wasRejected,
  );
  return { undoneAt: undo?.at, rolledBackTo, rejected };
}

/** The hub's undo rejects the Revision that failed, and later ones for as long as they have all of its changes. */
function afterFailure(step: Step, undo: AutomaticUndo): Rollback {
  const { source, previous } = step;
  const undoneAt = source.undo?.at;
  if (isOverruled(source, undo))
    return { undoneAt, rejected: rejecting(step, (number, wasRejected) => wasRejected && number < undo.revision) };
  const isNew = undo !== previous?.automaticUndo;
  const isInForce = (isNew || previous?.rolledBackTo !== undefined) && isLatestRejected(step, source, undo);
  const isShown = isNew || isInForce || previous?.waves?.some(({ undone }) => undone !== undefined);
  return {
    undoneAt,
    rolledBackTo: isInForce ? undo.to : undefined,
    rejected: rejecting(
      step,
      (number, wasRejected) => wasRejected || number === undo.revision || (isInForce && number > undo.revision),
    ),
    automaticUndo: isShown ? undo : undefined,
  };
}

/** An undo holds until a Revision is cut that may be sent. After that it has no more effect. */
export function nextRollback(step: Step, failure?: Failure): Rollback {
  const { source, previous, now } = step;
  if (failure) {
    const earlier = undoInForce(step, source);
    const rejections = [...(earlier?.rejections ?? []), { base: failure.to, revision: failure.revision }];
    return afterFailure(step, {
      ...failure,
      at: now,
      by: 'The hub',
      latest: earlier?.latest ?? failure.revision,
      rejections,
    });
  }
  const automatic = previous?.undoneAt === source.undo?.at ? previous?.automaticUndo : undefined;
  return automatic ? afterFailure(step, automatic) : afterUndo(step);
}
