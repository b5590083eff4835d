import { isAdministrator, type HubState } from '@umbra/access';
import { FINALIZER, type Contents, type Subscription, type SubscriptionSpec } from '@umbra/api';
import type { Admission, Strategy, Write } from '@umbra/apiserver';
import type { DeliveryIndex, SubscriptionNotes } from '@umbra/delivery';
import { column, conditionOf, numberAt, textAt, textColumn, wide } from '@umbra/interpreter';
import { ageColumn, jsonEqual, withValueAt, type Column } from '@umbra/kube';
import { chain, EVERY_OPERATION, forbidIf, on, validating, WRITES } from '../admission.js';
import { describeReady } from '../columns.js';
import { sendingDenial, withdrawingDenial } from './subscription-rights.js';
import { specWarnings, validateSubscription } from './subscription-validation.js';

/** A pause changes nothing of what is wanted, and so must not set off what waits for the next change. */
const withoutPause = (spec: SubscriptionSpec): SubscriptionSpec => ({
  ...spec,
  paused: undefined,
  pausedClusters: undefined,
});

const changesSpec = ({ operation, object, previous }: Write): boolean =>
  operation !== 'delete' && !jsonEqual(object.spec, previous?.object.spec);

function checkRights(state: HubState, write: Write): undefined {
  const { previous, user } = write;
  const [subscription, before] = [write.object as Subscription, previous?.object as Subscription | undefined];
  const owner = previous?.creator ?? user;
  if (subscription.spec.delegate && !before?.spec.delegate && user.name !== owner.name && !isAdministrator(user))
    forbidIf(write, `only its owner, ${owner.name}, may set delegate`);
  if (before) forbidIf(write, withdrawingDenial(state, user, subscription.metadata.uid ?? '', owner));
  if (changesSpec(write)) forbidIf(write, sendingDenial(state, user, subscription, owner));
}

function warnOfIdleFields(index: DeliveryIndex, write: Write): undefined {
  if (changesSpec(write))
    for (const warning of specWarnings(index, (write.object as Subscription).spec)) write.warn(warning);
}

/** The time of a change always rises, since a ledger names by it the spec that it was decided for. */
function noteTimes({ object, previous }: Write): Admission {
  const [{ spec }, before] = [object as Subscription, previous?.object as Subscription | undefined];
  const earlier = previous?.notes as SubscriptionNotes | undefined;
  const now = Math.max(Date.now(), (earlier?.changedAt ?? 0) + 1);
  const changed = !before || !earlier || !jsonEqual(withoutPause(spec), withoutPause(before.spec));
  const notes: SubscriptionNotes = {
    createdAt: earlier?.createdAt ?? now,
    changedAt: changed ? now : earlier.changedAt,
  };
  return { notes };
}

function addFinalizer({ object }: Write): Admission | undefined {
  const { deletionTimestamp, finalizers = [] } = object.metadata;
  if (deletionTimestamp || finalizers.includes(FINALIZER)) return undefined;
  return { object: withValueAt(object, ['metadata', 'finalizers'], [...finalizers, FINALIZER]) };
}

const ratio = (name: string, description: string, part: string, whole: string): Column =>
  column(name, description, (object) => `${numberAt(object, `status.${part}`)}/${numberAt(object, `status.${whole}`)}`);

export function subscriptionStrategy(state: () => HubState): Strategy {
  return {
    statusWriters: ['status'],
    initialStatus: () => ({ observedGeneration: 0 }),
    admit: chain(
      on(WRITES, validating(validateSubscription)),
      on(EVERY_OPERATION, (write) => checkRights(state(), write)),
      on(WRITES, (write) => warnOfIdleFields(state().index, write)),
      on(WRITES, noteTimes),
      on(WRITES, addFinalizer),
    ),
    views: {
      contents: ({ value: { object } }): Contents => {
        const { selections, templates } = state().index;
        const wanted = [...(selections.get(object.metadata.uid ?? '')?.wanted ?? [])];
        return {
          items: wanted.map(([key, via]) => ({
            object: key,
            apiVersion: templates.get(key)?.object.apiVersion ?? '',
            via,
          })),
        };
      },
    },
    columns: [
      column('Status', 'Ready, or what it waits for.', (object) => {
        const { paused, pausedClusters } = (object as Subscription).spec;
        return describeReady(object) + (paused || pausedClusters?.length ? ',Paused' : '');
      }),
      ratio(
        'Applied',
        'Clusters that have everything, and all chosen clusters.',
        'completedReleases',
        'desiredReleases',
      ),
      ratio('Ready', 'Clusters in which everything is healthy.', 'readyClusters', 'desiredReleases'),
      column('Objects', 'The templates that it sends.', (object) => numberAt(object, 'status.objects')),
      ratio('Replicas', 'Ready and wanted replicas over the fleet.', 'readyReplicas', 'desiredReplicas'),
      ageColumn,
      wide(textColumn('Strategy', 'spec.schedulingStrategy', 'Replication')),
      wide(ratio('Wave', 'How far the rollout has got.', 'rollout.wave', 'rollout.waves')),
      wide(
        column('Message', 'Why it is not ready.', (object) => textAt(conditionOf(object, 'Ready'), 'message') ?? ''),
      ),
    ],
  };
}
