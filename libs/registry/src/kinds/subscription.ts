import { isAdministrator } from '@umbra/access';
import { FINALIZER, type Contents, type Subscription, type SubscriptionSpec } from '@umbra/api';
import type { Admission, Strategy, Write } from '@umbra/apiserver';
import { column, conditionOf, numberAt, textAt, textColumn, wide } from '@umbra/interpreter';
import { ageColumn, forbidden, jsonEqual, type Column, type KubeObject } from '@umbra/kube';
import type { Fleet } from '../../../fleet/src/context.js';
import type { Model } from '../../../delivery/src/index/indexer.js';
import type { SubscriptionNotes } from '../../../delivery/src/index/source.js';
import { refuseIfAny } from '../admission.js';
import { sendingDenial, validateSubscription, specWarnings, withdrawingDenial } from './subscription-rights.js';

/** A pause changes nothing of what is wanted, and so must not set off what waits for the next change. */
const withoutPause = (spec: SubscriptionSpec): SubscriptionSpec => ({
  ...spec,
  paused: undefined,
  pausedClusters: undefined,
});

function admit(index: Model, write: Write): Admission | undefined {
  const { operation, previous, user, subresource } = write;
  const subscription = write.object as Subscription;
  const { metadata, spec } = subscription;
  const before = previous?.object as Subscription | undefined;
  const owner = previous?.creator ?? user;
  if (subresource) return undefined;
  if (operation !== 'delete') refuseIfAny(write, validateSubscription(spec));

  const respecified = operation !== 'delete' && !jsonEqual(spec, before?.spec);
  const lends = spec.delegate && !before?.spec.delegate && user.name !== owner.name && !isAdministrator(user);
  const denial =
    (lends ? `only its owner, ${owner.name}, may set delegate` : undefined) ??
    (before && withdrawingDenial(index, user, metadata.uid ?? '', owner)) ??
    (respecified ? sendingDenial(index, user, subscription, owner) : undefined);
  if (denial)
    throw forbidden(`subscriptions.apps.clusternet.io ${JSON.stringify(metadata.name)} is forbidden: ${denial}`);
  if (operation === 'delete') return undefined;
  if (respecified) for (const warning of specWarnings(index, spec)) write.warn(warning);

  const earlier = previous?.notes as SubscriptionNotes | undefined;
  const now = Math.max(Date.now(), (earlier?.changedAt ?? 0) + 1);
  const changed = !before || !earlier || !jsonEqual(withoutPause(spec), withoutPause(before.spec));
  const notes: SubscriptionNotes = {
    createdAt: earlier?.createdAt ?? now,
    changedAt: changed ? now : earlier.changedAt,
  };
  if (metadata.deletionTimestamp || metadata.finalizers?.includes(FINALIZER)) return { notes };
  return {
    notes,
    object: { ...subscription, metadata: { ...metadata, finalizers: [...(metadata.finalizers ?? []), FINALIZER] } },
  };
}

const ratio = (name: string, description: string, part: string, whole: string): Column =>
  column(name, description, (object) => `${numberAt(object, `status.${part}`)}/${numberAt(object, `status.${whole}`)}`);

export function describeReady(object: KubeObject): string {
  const ready = conditionOf(object, 'Ready');
  return ready?.status === 'True' ? 'Ready' : (textAt(ready, 'reason') ?? 'Pending');
}

export function subscriptionStrategy(fleet: () => Fleet): Strategy {
  return {
    statusWriters: ['status'],
    initialStatus: () => ({ observedGeneration: 0 }),
    admit: (write) => admit(fleet().index, write),
    views: {
      contents: ({ value: { object } }): Contents => {
        const { selections, templates } = fleet().index;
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
