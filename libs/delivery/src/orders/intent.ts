import { describeKey, type ObjectKey } from '@umbra/api';
import { eligibility, isDividing, type ClusterInfo } from '@umbra/placement';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { EffectiveOverride } from '../index/overrides.js';
import type { Source, Template } from '../index/source.js';
import { reportKey, type ClusterBinding, type Ledger, type LedgerEntry, type StoredReport } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { render, type Rendered } from './render.js';

export type HoldReason =
  | 'Pending'
  | 'Paused'
  | 'Forbidden'
  | 'OverrideFailed'
  | 'WaitingForWave'
  | 'AwaitingApproval'
  | 'FailingOver'
  | 'StillNeeded';

/** What one source says about one object in one cluster. */
export type Intent = { source: Source; apiVersion: string } & (
  | { action: 'apply'; template: Template; rendered: Rendered; adopt: boolean; requires?: ObjectKey }
  /** `wanted` is whether the cluster should have the object, and `rendered` what it would be sent. */
  | { action: 'hold'; reason: HoldReason; message: string; wanted: boolean; rendered?: Rendered }
  | { action: 'remove'; markedAt: number; onRemove?: 'Delete' | 'Keep' }
  /** The source has no right to remove it, and just lets go. */
  | { action: 'release' }
);

/** One source, object and cluster, with what the source's ledger says of them. */
type Case = DeliveryState & {
  source: Source;
  key: ObjectKey;
  cluster: ClusterInfo;
  ledger: Ledger;
  entry: LedgerEntry;
  binding: ClusterBinding;
};
type Outcome = Intent extends infer S ? (S extends Intent ? Omit<S, 'source' | 'apiVersion'> : never) : never;

const PENDING = 'the leader has yet to place the latest change';
const PAUSED = 'the Subscription is paused';

function isPaused({ subscription: { spec }, deleting }: Source, cluster: ClusterInfo): boolean {
  return !deleting && (spec.paused === true || spec.pausedClusters?.includes(cluster.name) === true);
}

function awaitsWave({ index, source, ledger: { rollout }, cluster }: Case): boolean {
  if (!source.subscription.spec.rollout) return false;
  return rollout?.digest !== index.rolloutDigest(source) || !(rollout.done || rollout.released.includes(cluster.uid));
}

/** The overrides in effect. ApplyLater ones wait for a change to the template, or to any Subscription that sends it here. */
export function overridesFor(index: DeliveryIndex, template: Template, cluster: ClusterInfo): EffectiveOverride[] {
  const { key } = template;
  if (index.overrides.of(key).size === 0) return [];
  const changes = index.ledgers
    .covering(key, cluster.uid)
    .flatMap((id) => [
      index.source(id)?.changedAt ?? 0,
      index.ledgers.entries(id).get(key)?.since ?? 0,
      index.ledgers.get(id)?.seats[cluster.uid]?.since ?? 0,
    ]);
  return index.overrides.inEffect(key, cluster, Math.max(template.changedAt, ...changes));
}

function whenWanted(context: Case, template: Template): Outcome {
  const { index, rights, source, cluster, ledger, entry } = context;
  const { spec } = source.subscription;
  const hold = (reason: HoldReason, message: string, rendered?: Rendered): Outcome => ({
    action: 'hold',
    reason,
    message,
    wanted: true,
    rendered,
  });

  const total = isDividing(spec) ? index.interpreters.replicas(template.object) : undefined;
  const replicas = total === undefined ? undefined : entry.division?.shares[cluster.uid];
  if (total !== undefined && (entry.division?.total !== total || replicas === undefined))
    return hold('Pending', PENDING);
  const overrides = overridesFor(index, template, cluster);
  const rendered = render(index, template, { cluster, overrides, replicas });

  // Unless the owner delegates, the object goes only where everyone who wrote a part of it could have put it.
  const writers = spec.delegate ? [] : [template.writer, ...overrides.map(({ writer }) => writer)];
  const { denial, requires } = rights.clearance(
    [source.owner, ...writers],
    'error' in rendered ? template.object : rendered.object,
    cluster,
  );
  if (denial) return hold('Forbidden', denial);
  if ('error' in rendered) return hold('OverrideFailed', rendered.error);
  if (isPaused(source, cluster)) return hold('Paused', PAUSED, rendered);
  if (ledger.basis !== source.changedAt || entry.removeAt !== undefined) return hold('Pending', PENDING, rendered);
  if (awaitsWave(context))
    return hold(
      'WaitingForWave',
      `the rollout is at wave ${ledger.rollout?.wave ?? 1}, and this cluster comes later`,
      rendered,
    );
  const adopt =
    spec.conflictResolution === 'Adopt' &&
    rights.administers(source.owner, { namespace: template.object.metadata.namespace ?? '', cluster });
  return { action: 'apply', template, rendered, adopt, requires };
}

/**
 * Whether the source is leaving the cluster altogether. The ledger must say so, and this replica must come to the same
 * view from its own state, because a leader whose process was suspended can write a mark that is out of date.
 */
function isLeaving({ now, source, cluster, ledger, binding }: Case): boolean {
  if (binding.state !== 'leaving') return false;
  if (source.deleting) return true;
  if (ledger.basis !== source.changedAt) return false;
  return binding.displaced === true || !eligibility(source.subscription.spec, cluster, { placed: true, now }).eligible;
}

/** Why an object that was dropped from a Subscription must stay in a cluster for now. */
function reasonToWait(context: Case): [HoldReason, string] | undefined {
  const { index, rights, source, key, cluster, entry } = context;
  if (awaitsWave(context)) return ['WaitingForWave', 'it is removed with the wave of this cluster'];
  const parent =
    entry.via !== undefined && index.selections.get(source.id)?.wanted.has(entry.via)
      ? intentOf(context, source, entry.via, cluster)
      : undefined;
  if (entry.via !== undefined && parent?.action === 'hold')
    return ['StillNeeded', `${describeKey(entry.via)} is held at a version that uses it`];
  // An edit that takes a template out of a feed removes it as surely as a delete.
  const template = index.templates.get(key);
  const editor =
    template && template.changedAt > source.changedAt && entry.via === undefined && !source.subscription.spec.delegate
      ? template.writer
      : undefined;
  const denial = editor && rights.denial(editor, 'delete', key, cluster);
  return denial ? ['Forbidden', denial] : undefined;
}

/** `dropped` is whether the object has left the source. Otherwise it is the cluster that has. */
function whenUnwanted(context: Case, dropped: boolean): Outcome {
  const { index, rights, source, key, cluster, entry, binding } = context;
  const hold = (reason: HoldReason, message: string): Outcome => ({ action: 'hold', reason, message, wanted: false });
  // Whoever deletes a Subscription has shown the right to remove all that it has put in clusters.
  const vouched =
    source.deleting &&
    index.ledgers.covering(key, cluster.uid).length === 1 &&
    index.stored.get<StoredReport>(reportKey(key, cluster.uid)) !== undefined;
  if (!vouched && rights.denial(source.owner, 'delete', key, cluster)) return { action: 'release' };
  if (isPaused(source, cluster)) return hold('Paused', PAUSED);
  if (binding.state === 'awaiting') return hold('AwaitingApproval', 'its removal waits for `kubectl umbra approve`');
  if (binding.state === 'retiring') return hold('FailingOver', 'it is removed once its replacements are ready');
  const leaving = isLeaving(context);
  if (!leaving && !(dropped && entry.removeAt !== undefined)) return hold('Pending', PENDING);
  const wait = leaving ? undefined : reasonToWait(context);
  if (wait) return hold(...wait);

  // `Delete` destroys data, so it counts only if whoever wrote the annotation may delete in this cluster.
  const { policy, writer } = entry.onRemove ?? {};
  const honoured =
    policy === 'Keep' ||
    source.subscription.spec.delegate ||
    (writer && !rights.denial(writer, 'delete', key, cluster));
  return {
    action: 'remove',
    markedAt: leaving ? binding.since : (entry.removeAt ?? 0),
    onRemove: honoured ? policy : undefined,
  };
}

/** Nothing, unless the source's ledger has both the object and the cluster: what is not written down is not sent. */
export function intentOf(
  { index, rights, now }: DeliveryState,
  source: Source,
  key: ObjectKey,
  cluster: ClusterInfo,
): Intent | undefined {
  const ledger = index.ledgers.get(source.id);
  const entry = index.ledgers.entries(source.id).get(key);
  const binding = ledger?.seats[cluster.uid];
  if (!ledger || !entry || !binding) return undefined;
  const template =
    !source.deleting && index.selections.get(source.id)?.wanted.has(key) ? index.templates.get(key) : undefined;
  const context = { index, rights, now, source, key, cluster, ledger, entry, binding };
  const outcome = template && !binding.state ? whenWanted(context, template) : whenUnwanted(context, !template);
  return Object.assign(outcome, { source, apiVersion: template?.object.apiVersion ?? entry.apiVersion });
}
