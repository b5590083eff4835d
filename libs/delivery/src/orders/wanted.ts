import { isUpToDate } from '../index/source.js';
import type { Snapshot } from '../revisions/snapshot.js';
import type { Assessment } from './assess.js';
import { lastPermitted } from './fallback.js';
import { isPaused, PAUSED, PENDING, type Case, type Outcome, type Say, type Sendable, type Wait } from './outcome.js';

export function applying({ rights, source, cluster }: Case, sendable: Sendable, say: Say, wait?: Wait): Outcome {
  const namespace = sendable.template.object.metadata.namespace ?? '';
  const adopt =
    source.subscription.spec.conflictResolution === 'Adopt' && rights.administers(source.owner, { namespace, cluster });
  return { action: 'apply', say, wanted: true, wait, adopt, ...sendable };
}

/** A version that its author may not send gives way to any that another source may. */
const sayOf = ({ hasNoSay, wait }: Assessment): Say =>
  hasNoSay ? 'none' : wait?.reason === 'Forbidden' ? 'keep' : 'want';

/** Holds an object that the head wants. Its own wait, if it has one, is told in place of `wait`. */
export function holding(context: Case, found: Assessment, wait: Wait): Outcome {
  const paused = !found.hasNoSay && isPaused(context);
  const couldGo = !found.isUndivided && (!found.wait || found.wait.inherited);
  return {
    action: 'hold',
    say: paused ? 'pause' : sayOf(found),
    wanted: true,
    wait: found.wait ?? (paused ? PAUSED : wait),
    rendered: couldGo ? found.sendable?.rendered : undefined,
  };
}

/** What to do about an object that is in the snapshot which the cluster is at. */
export function whenWanted(context: Case, snapshot: Snapshot, found: Assessment): Outcome {
  const { source, ledger, entry, history } = context;
  const isPlaced = isUpToDate(ledger, source) && (snapshot.revision !== undefined || entry.removeAt === undefined);
  const { sendable, wait, hasNoSay, isUndivided } = found;
  if (hasNoSay || !isPlaced || isPaused(context) || (isUndivided && !wait)) return holding(context, found, PENDING);
  if (sendable && !wait) return applying(context, sendable, 'want');

  const earlier = lastPermitted(context, snapshot.revision ?? history.latest);
  const isLatest = earlier?.rendered.digest === sendable?.rendered.digest;
  const outcome = earlier
    ? applying(context, earlier, sayOf(found), isLatest ? undefined : wait)
    : holding(context, found, PENDING);
  return Object.assign(outcome, { followsReport: true });
}
