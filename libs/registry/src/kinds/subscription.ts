import { isAdministrator, type HubState } from '@umbra/access';
import {
  FINALIZER,
  objectKey,
  parseKey,
  type Comparison,
  type Contents,
  type Subscription,
  type SubscriptionSpec,
} from '@umbra/api';
import { changeTime, type Admission, type Call, type ObjectRecord, type Strategy, type Write } from '@umbra/apiserver';
import {
  checkScopesOf,
  compare,
  cycleIn,
  isStatusCurrent,
  outdated,
  type DeliveryIndex,
  type SubscriptionNotes,
} from '@umbra/delivery';
import { column, conditionOf, numberAt, textAt, textColumn, wide } from '@umbra/interpreter';
import {
  ageColumn,
  badRequest,
  invalid,
  invalidValue,
  jsonEqual,
  notFound,
  StatusError,
  withValueAt,
  type Column,
  type KubeObject,
} from '@umbra/kube';
import { MAX_VALUE_BYTES } from '@umbra/store';
import { chownSubscription } from '../actions/chown.js';
import { promote } from '../actions/promote.js';
import { undo } from '../actions/undo.js';
import { chain, EVERY_OPERATION, forbidIf, on, validating, WRITES } from '../admission.js';
import { describeReady } from '../columns.js';
import type { RegistryOptions } from '../strategies.js';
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
  const source = before && state.index.source(before.metadata.uid ?? '');
  if (source) forbidIf(write, withdrawingDenial(state, user, source));
  if (changesSpec(write)) forbidIf(write, sendingDenial(state, user, subscription, owner));
}

/** Refuses a cycle of dependencies, and a new check that names no Job. One that arises later shows in a condition. */
function checkReferences(index: DeliveryIndex, write: Write): undefined {
  const [subscription, before] = [write.object as Subscription, write.previous?.object as Subscription | undefined];
  const cycle = jsonEqual(subscription.spec.dependsOn, before?.spec.dependsOn)
    ? undefined
    : cycleIn(index, subscription);
  const causes =
    cycle === undefined
      ? []
      : [
          invalidValue(
            'spec.dependsOn',
            parseKey(cycle).name,
            'leads back to this Subscription, so neither could ever start',
          ),
        ];
  const known = new Set(before && checkScopesOf(before).map(({ name }) => name));
  for (const { groupKind = '', namespace, name } of checkScopesOf(subscription)) {
    if (known.has(name) || index.templates.get(objectKey(groupKind, namespace, name))) continue;
    const missing = `the hub has no Job ${namespace}/${name}; write it before the Subscription`;
    // In a dry run of a whole file, the Job that comes first has not been stored.
    if (write.dryRun) write.warn(`a wave's check would be refused: ${missing}`);
    else causes.push(invalidValue('spec.rollout.waves[].check.job', name, missing));
  }
  if (causes.length > 0) throw invalid(write.kind, subscription.metadata.name, causes);
}

function warnOfIdleFields(index: DeliveryIndex, write: Write): undefined {
  if (changesSpec(write))
    for (const warning of specWarnings(index, (write.object as Subscription).spec)) write.warn(warning);
}

/** The time of a change always rises, since a ledger names by it the spec that it was decided for. */
function noteTimes({ object, previous }: Write): Admission {
  const [{ spec }, before] = [object as Subscription, previous?.object as Subscription | undefined];
  const earlier = previous?.notes as SubscriptionNotes | undefined;
  const now = Math.max(changeTime(), (earlier?.changedAt ?? 0) + 0.001);
  const changed = !before || !earlier || !jsonEqual(withoutPause(spec), withoutPause(before.spec));
  const notes: SubscriptionNotes = {
    createdAt: earlier?.createdAt ?? now,
    changedAt: changed ? now : earlier.changedAt,
  };
  return { notes };
}

/** The store takes a Subscription of any size, for the sake of the status that the hub writes. Callers are limited here. */
function checkSize({ object, status, previous }: Write): undefined {
  const bytes = Buffer.byteLength(JSON.stringify([object, status]));
  if (bytes <= MAX_VALUE_BYTES) return;
  // A write that adds nothing always passes, so that a finalizer can be removed.
  if (bytes <= Buffer.byteLength(JSON.stringify([previous?.object, status && previous?.observed?.status]))) return;
  const message = `the Subscription would be ${bytes} bytes as written, and may be at most ${MAX_VALUE_BYTES}`;
  throw new StatusError(413, 'RequestEntityTooLarge', message);
}

function addFinalizer({ object }: Write): Admission | undefined {
  const { deletionTimestamp, finalizers = [] } = object.metadata;
  if (deletionTimestamp || finalizers.includes(FINALIZER)) return undefined;
  return { object: withValueAt(object, ['metadata', 'finalizers'], [...finalizers, FINALIZER]) };
}

const ratio = (name: string, description: string, part: string, whole: string): Column =>
  column(name, description, (object) => `${numberAt(object, `status.${part}`)}/${numberAt(object, `status.${whole}`)}`);

function amend(index: DeliveryIndex, shown: KubeObject, record: ObjectRecord): KubeObject {
  if (isStatusCurrent(index, shown.metadata.uid, record)) return shown;
  const { status } = shown as Subscription;
  const taken = { conditions: outdated(status?.conditions), completedReleases: 0, readyClusters: 0 };
  return { ...shown, status: { ...status, ...taken, rollout: status?.rollout && { ...status.rollout, done: false } } };
}

function compareView(state: HubState, { object }: ObjectRecord, { query, user }: Call): Comparison {
  const [first, second, ...more] = query.getAll('cluster').map((name) => {
    const cluster = state.index.clusters.find(name);
    if (!cluster) throw notFound({ group: 'umbra.dev', plural: 'clusters' }, name);
    return cluster;
  });
  const source = state.index.source(object.metadata.uid ?? '');
  if (!source || !first || !second || more.length > 0) throw badRequest('compare needs the parameter cluster, twice');
  return compare(state, source, [first, second], user);
}

export function subscriptionStrategy(options: Pick<RegistryOptions, 'cache' | 'state'>): Strategy {
  const { state } = options;
  return {
    statusWriters: ['status'],
    initialStatus: () => ({ observedGeneration: 0 }),
    admit: chain(
      on(WRITES, validating(validateSubscription)),
      on(EVERY_OPERATION, (write) => checkRights(state(), write)),
      on(WRITES, (write) => checkReferences(state().index, write)),
      on(WRITES, (write) => warnOfIdleFields(state().index, write)),
      on(WRITES, noteTimes),
      on(WRITES, addFinalizer),
      (write) => (write.operation === 'delete' ? undefined : checkSize(write)),
    ),
    amend: (shown, record) => amend(state().index, shown, record),
    actions: {
      undo: (action, call) => undo(options, action, call),
      promote: (action, call) => promote(options, action, call),
      chown: (action, call) => chownSubscription(options, action, call),
    },
    views: {
      compare: ({ value }, call) => compareView(state(), value, call),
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
      wide(column('Revision', 'The newest Revision.', (object) => numberAt(object, 'status.revision') || '')),
      wide(textColumn('Strategy', 'spec.schedulingStrategy', 'Replication')),
      wide(ratio('Wave', 'How far the rollout has got.', 'rollout.wave', 'rollout.waves')),
      wide(
        column('Message', 'Why it is not ready.', (object) => textAt(conditionOf(object, 'Ready'), 'message') ?? ''),
      ),
    ],
  };
}
