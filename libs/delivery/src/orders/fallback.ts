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
 * right that is lost rolls nothing back. If what it runs is not known to be older, there is none.
 */
export function lastPermitted(context: Case, upTo: number): Sendable | undefined {
  let running = runningDigest(context, context.key);
  let newest: Sendable | undefined;
  for (const [revision, found] of versionsOf(context)) {
    const isRunning = running !== undefined && found?.sendable?.rendered.digest === running;
    if (revision > upTo) {
      // An undo is meant to go back.
      if (isRunning && context.binding.undoneFrom !== undefined) running = undefined;
      continue;
    }
    newest ??= permitted(found);
    // What was removed does not return because an edit that adds it again is denied.
    if (running === undefined ? newest || !found : isRunning) return newest;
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
