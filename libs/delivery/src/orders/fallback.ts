import { wentEverywhere } from '../revisions/gates.js';
import { Recorded } from '../revisions/snapshot.js';
import { assess, type Assessment } from './assess.js';
import { runningDigest, type Case, type Sendable } from './outcome.js';

/** Each kept Revision's version of the object, newest first. */
function* versionsOf(context: Case): Generator<[revision: number, Assessment | undefined]> {
  for (const revision of context.history.numbers)
    yield [revision, assess(context, new Recorded(context.history, revision))];
}

const permitted = (found: Assessment | undefined): Sendable | undefined =>
  found?.wait || found?.isUndivided ? undefined : found?.sendable;

/**
 * The newest version, up to a Revision, that may go to the cluster. It is never older than what the cluster runs, so a
 * right that is lost rolls nothing back. If what it runs is not known to be older, there is none. Nor is a new version taken
 * from a Revision that was rejected, or did not pass every wave.
 */
export function lastPermitted(context: Case, upTo: number): Sendable | undefined {
  const { ledger, binding } = context;
  const running = runningDigest(context, context.key);
  // Any version will do where there is none yet, or where an undo is to take back the one that runs.
  let anyWillDo = running === undefined;
  let isReached = false;
  let newest: Sendable | undefined;
  for (const [revision, found] of versionsOf(context)) {
    const isRunning = running !== undefined && found?.sendable?.rendered.digest === running;
    const isRejected = ledger.rejected?.includes(revision) === true;
    if (revision > upTo || isRejected) {
      anyWillDo ||= isRunning && (isRejected || binding.undoneFrom !== undefined);
      continue;
    }
    if (isReached && !isRunning) break;
    isReached ||= isRunning;
    if (isRunning || wentEverywhere(ledger.gates, revision)) newest ??= permitted(found);
    if (newest && (isReached || anyWillDo)) return newest;
    // What was removed does not return because an edit that adds it again is denied.
    if (!found && anyWillDo) break;
  }
  return undefined;
}

/** The very version that the cluster runs, if it is recorded and may still go there. */
export function runningVersion(context: Case): Sendable | undefined {
  const running = runningDigest(context, context.key);
  if (running === undefined) return undefined;
  for (const [, found] of versionsOf(context))
    if (permitted(found)?.rendered.digest === running) return found?.sendable;
  return undefined;
}
