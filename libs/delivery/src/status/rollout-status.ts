import type { SubscriptionStatus } from '@umbra/api';
import type { Condition } from '@umbra/kube';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { Source } from '../index/source.js';
import type { Ledger } from '../schema.js';

type Inputs = { index: DeliveryIndex; source: Source; ledger: Ledger };

export function rolledBack({
  source: { undo, deleting },
  ledger: { rolledBackTo, automaticUndo },
}: Inputs): Condition | undefined {
  if (rolledBackTo === undefined || deleting) return undefined;
  const { revision, wave, cause } = automaticUndo ?? {};
  const what = automaticUndo
    ? `Revision ${revision} was undone, since it failed in wave ${wave}: ${cause}`
    : `${undo?.by} returned it to Revision ${rolledBackTo}`;
  const message = `${what}. Edit what was undone, or run \`kubectl umbra promote --force\`.`;
  return { type: 'RolledBack', status: 'True', reason: 'RolledBack', message };
}

/**
 * Whether a change waits to be recorded or judged before any cluster gets it. A failure that shows meanwhile is an
 * earlier change's, which this one may mend.
 */
export function isUntried({ index, source, ledger: { waves, rolledBackTo, rejected } }: Inputs): boolean {
  const isUnrecorded = index.unrecorded(source).size > 0;
  if (rolledBackTo === undefined) return waves !== undefined && isUnrecorded;
  return isUnrecorded || !rejected?.includes(index.histories.of(source.id).latest);
}

/** Whether the latest Revision has passed every wave, or else what it waits for first. */
export function rolledOut(inputs: Inputs): Condition | undefined {
  const { index, source, ledger } = inputs;
  if (!ledger.waves) return undefined;
  const { latest } = index.histories.of(source.id);
  const no = (reason: string, message = ''): Condition => ({ type: 'RolledOut', status: 'False', reason, message });
  const undone = rolledBack(inputs);
  if (undone && !isUntried(inputs)) return no('Undone', undone.message);
  if (ledger.waves.length === 0) return no('NoClusters', 'No cluster is chosen.');
  if (latest === 0 || ledger.rollout?.revision !== latest || isUntried(inputs))
    return no('Pending', 'The latest change has yet to be recorded.');
  const at = ledger.waves.findIndex(({ revision, status }) => revision !== latest || status.state !== 'Passed');
  const wave = ledger.waves[at];
  if (!wave)
    return {
      type: 'RolledOut',
      status: 'True',
      reason: 'RolledOut',
      message: `Revision ${latest} has passed every wave.`,
    };
  const { name, revision, status } = wave;
  if (revision === latest) return no(status.state, `Wave ${name}: ${status.message}`);
  if (status.next) return no(status.next.reason, `Wave ${name}: ${status.next.message}`);
  return no(
    'WaitingForClusters',
    `Wave ${name}: Revision ${latest} enters once the waves before it are healthy again.`,
  );
}

/** A change that is yet to be recorded will start at the first wave. */
export function rolloutOf({ index, source, ledger: { rollout } }: Inputs): SubscriptionStatus['rollout'] {
  if (!rollout) return undefined;
  const isLatest = rollout.revision === index.histories.of(source.id).latest && index.unrecorded(source).size === 0;
  return { wave: isLatest ? rollout.wave : 1, waves: rollout.waves, done: isLatest && rollout.done };
}
