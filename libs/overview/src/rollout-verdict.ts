import { listSome, type Subscription } from '@umbra/api';
import { conditionOf } from './kinds.js';

/** What is waited for. By default it is that the newest Revision passes every wave. */
export interface Goal {
  wave?: string;
  revision?: number;
}

export interface Verdict {
  outcome: 'Done' | 'Waiting' | 'Failed';
  message: string;
}

const done = (message: string): Verdict => ({ outcome: 'Done', message });
const waiting = (message = 'The latest change has yet to be looked at.'): Verdict => ({ outcome: 'Waiting', message });
const failed = (message = ''): Verdict => ({ outcome: 'Failed', message });

/** Something that the Subscription names is not sent, so a Revision that passes is not the whole release. */
const INCOMPLETE = ['FeedNotFound', 'NothingToSend'];

export function verdictOf(subscription: Subscription, goal: Goal = {}): Verdict {
  const { metadata, spec, status = {} } = subscription;
  const [scheduled, applied, ready, rolledOut] = ['Scheduled', 'Applied', 'Ready', 'RolledOut'].map((type) =>
    conditionOf(subscription, type),
  );
  if (metadata.deletionTimestamp) return failed(`Subscription ${metadata.name} is being deleted.`);
  // Until the hub has looked at the latest write, the rest of the status is about an earlier one.
  if (status.observedGeneration !== metadata.generation || !ready) return waiting();
  if (rolledOut?.reason === 'Pending') return waiting(rolledOut.message);
  // These are no cluster's failure, so no wave halts for them.
  if (scheduled?.reason === 'Forbidden') return failed(scheduled.message);
  if (applied?.reason === 'DependencyCycle') return failed(applied.message);
  if (INCOMPLETE.includes(applied?.reason ?? '')) return waiting(applied?.message);
  if (status.desiredReleases === 0) return waiting(ready.message);
  if (goal.wave !== undefined) return inWave(subscription, goal.wave, goal.revision);

  if (spec.rollout && rolledOut?.status !== 'True')
    return (['Halted', 'Undone'].includes(rolledOut?.reason ?? '') ? failed : waiting)(rolledOut?.message);
  if (ready.status === 'True') return done(rolledOut?.message ?? 'It is healthy in every cluster.');
  // The rollout's own rules let it pass without these clusters, though they keep the Subscription from being Ready.
  const excused = (status.waves ?? []).flatMap(({ failed = [], skipped = [] }) => [...failed, ...skipped]);
  if (excused.length > 0) return done(`${rolledOut?.message} It went on without ${listSome(excused)}.`);
  return (conditionOf(subscription, 'Stalled') ? failed : waiting)(ready.message);
}

function inWave(subscription: Subscription, name: string, given: number | undefined): Verdict {
  const { waves = [], revision: newest = 0, rejectedRevisions = [] } = subscription.status ?? {};
  const revision = given ?? newest;
  const at = waves.findIndex((each) => each.name === name);
  const wave = waves[at];
  if (!wave) {
    const names = listSome(
      waves.map((each) => each.name),
      50,
    );
    return failed(names ? `No wave ${name} has clusters. The waves are ${names}.` : 'It has no waves.');
  }
  if (revision > newest) return failed(`There is no Revision ${revision}. The newest is ${newest}.`);
  if (rejectedRevisions.includes(revision))
    return failed(conditionOf(subscription, 'RolledBack')?.message ?? `Revision ${revision} was undone.`);
  if (wave.revision === revision && wave.state === 'Passed')
    return done(`Revision ${revision} has passed wave ${name}.`);
  if ((wave.revision ?? 0) > revision) return failed(`Wave ${name} has gone on to Revision ${wave.revision}.`);
  const holder = waves
    .slice(0, at + 1)
    .findLast((each) => (each.revision === revision && each.state !== 'Passed') || each.next?.revision === revision);
  if (!holder)
    return waiting(
      revision === newest
        ? conditionOf(subscription, 'RolledOut')?.message
        : `Revision ${revision} has yet to enter wave ${name}.`,
    );
  if (holder.revision !== revision) return waiting(`Wave ${holder.name}: ${holder.next?.message}`);
  return (holder.state === 'Halted' ? failed : waiting)(`Wave ${holder.name}: ${holder.message}`);
}
