import { describeKey, type ObjectKey } from '@umbra/api';
import { eligibility, isDividing, type Member } from '@umbra/placement';
import type { Model } from '../index/indexer.js';
import type { EffectiveOverride } from '../index/overrides.js';
import type { Sender, Template } from '../index/source.js';
import { reportKey, type Entry, type Ledger, type Seat, type StoredReport } from '../schema.js';
import { render, type Rendered } from './render.js';
import { clearance, lacksRight } from '../../../access/src/fleet-rights.js';
import { rolloutDigest } from '../index/rollout-digest.js';

export type HoldReason =
  | 'Pending'
  | 'Paused'
  | 'Forbidden'
  | 'OverrideFailed'
  | 'WaitingForWave'
  | 'AwaitingApproval'
  | 'FailingOver'
  | 'StillNeeded';

/** What one sender says about one object in one cluster. */
export type Stance = { sender: Sender; apiVersion: string } & (
  | { action: 'apply'; template: Template; rendered: Rendered; adopt: boolean; requires?: ObjectKey }
  /** `wanted` is whether the cluster should have the object, and `rendered` what it would be sent. */
  | { action: 'hold'; reason: HoldReason; message: string; wanted: boolean; rendered?: Rendered }
  | { action: 'remove'; markedAt: number; onRemove?: 'Delete' | 'Keep' }
  /** The sender has no right to remove it, and just lets go. */
  | { action: 'release' }
);

type Case = { model: Model; sender: Sender; key: ObjectKey; cluster: Member; ledger: Ledger; entry: Entry; seat: Seat };
type Outcome = Stance extends infer S ? (S extends Stance ? Omit<S, 'sender' | 'apiVersion'> : never) : never;

const PENDING = 'the leader has yet to place the latest change';
const PAUSED = 'the Subscription is paused';

function isPaused({ subscription: { spec }, deleting }: Sender, cluster: Member): boolean {
  return !deleting && (spec.paused === true || spec.pausedClusters?.includes(cluster.name) === true);
}

function awaitsWave({ model, sender, ledger: { rollout }, cluster }: Case): boolean {
  if (!sender.subscription.spec.rollout) return false;
  return rollout?.digest !== rolloutDigest(model, sender) || !(rollout.done || rollout.released.includes(cluster.uid));
}

/** The overrides in effect. ApplyLater ones wait for a change to the template, or to any Subscription that sends it here. */
export function overridesFor(model: Model, template: Template, cluster: Member): EffectiveOverride[] {
  const { key } = template;
  if (model.overrides.of(key).size === 0) return [];
  const changes = model.ledgers
    .covering(key, cluster.uid)
    .flatMap((id) => [
      model.sender(id)?.changedAt ?? 0,
      model.ledgers.entries(id).get(key)?.since ?? 0,
      model.ledgers.get(id)?.seats[cluster.uid]?.since ?? 0,
    ]);
  return model.overrides.inEffect(key, cluster, Math.max(template.changedAt, ...changes));
}

function whenWanted(context: Case, template: Template): Outcome {
  const { model, sender, cluster, ledger, entry } = context;
  const { spec } = sender.subscription;
  const hold = (reason: HoldReason, message: string, rendered?: Rendered): Outcome => ({
    action: 'hold',
    reason,
    message,
    wanted: true,
    rendered,
  });

  const total = isDividing(spec) ? model.interpreters.replicas(template.object) : undefined;
  const replicas = total === undefined ? undefined : entry.division?.shares[cluster.uid];
  if (total !== undefined && (entry.division?.total !== total || replicas === undefined))
    return hold('Pending', PENDING);
  const overrides = overridesFor(model, template, cluster);
  const rendered = render(model, template, { cluster, overrides, replicas });

  const lenders = spec.delegate ? [] : [template.writer, ...overrides.map(({ writer }) => writer)];
  const { fault, requires } = clearance(
    model,
    [sender.owner, ...lenders],
    'error' in rendered ? template.object : rendered.object,
    cluster,
  );
  if (fault) return hold('Forbidden', fault);
  if ('error' in rendered) return hold('OverrideFailed', rendered.error);
  if (isPaused(sender, cluster)) return hold('Paused', PAUSED, rendered);
  if (ledger.basis !== sender.changedAt || entry.removeAt !== undefined) return hold('Pending', PENDING, rendered);
  if (awaitsWave(context))
    return hold(
      'WaitingForWave',
      `the rollout is at wave ${ledger.rollout?.wave ?? 1}, and this cluster comes later`,
      rendered,
    );
  const adopt =
    spec.conflictResolution === 'Adopt' &&
    model.authorizer.administers(sender.owner, { namespace: template.object.metadata.namespace ?? '', cluster });
  return { action: 'apply', template, rendered, adopt, requires };
}

/** The leader marked it, and this replica's own view agrees. A leader that was paused can mark things wrongly. */
function isLeaving({ sender, cluster, ledger, seat }: Case): boolean {
  if (seat.state !== 'leaving') return false;
  if (sender.deleting) return true;
  if (ledger.basis !== sender.changedAt) return false;
  return (
    seat.displaced === true ||
    !eligibility(sender.subscription.spec, cluster, { placed: true, now: Date.now() }).eligible
  );
}

/** Why an object that was dropped from a Subscription must stay in a cluster for now. */
function reasonToWait(context: Case): [HoldReason, string] | undefined {
  const { model, sender, key, cluster, entry } = context;
  if (awaitsWave(context)) return ['WaitingForWave', 'it is removed with the wave of this cluster'];
  const parent =
    entry.via !== undefined && model.selections.get(sender.id)?.wanted.has(entry.via)
      ? stanceOf(model, sender, entry.via, cluster)
      : undefined;
  if (entry.via !== undefined && parent?.action === 'hold')
    return ['StillNeeded', `${describeKey(entry.via)} is held at a version that uses it`];
  // An edit that takes a template out of a feed removes it as surely as a delete.
  const template = model.templates.get(key);
  const editor =
    template && template.changedAt > sender.changedAt && entry.via === undefined && !sender.subscription.spec.delegate
      ? template.writer
      : undefined;
  const lack = editor && lacksRight(model, editor, 'delete', key, cluster);
  return lack ? ['Forbidden', lack] : undefined;
}

function whenUnwanted(context: Case, dropped: boolean): Outcome {
  const { model, sender, key, cluster, entry, seat } = context;
  const hold = (reason: HoldReason, message: string): Outcome => ({ action: 'hold', reason, message, wanted: false });
  // Whoever deletes a Subscription has shown the right to remove all that it has put in clusters.
  const vouched =
    sender.deleting &&
    model.ledgers.covering(key, cluster.uid).length === 1 &&
    model.records.get<StoredReport>(reportKey(key, cluster.uid)) !== undefined;
  if (!vouched && lacksRight(model, sender.owner, 'delete', key, cluster)) return { action: 'release' };
  if (isPaused(sender, cluster)) return hold('Paused', PAUSED);
  if (seat.state === 'awaiting') return hold('AwaitingApproval', 'its removal waits for `kubectl umbra approve`');
  if (seat.state === 'retiring') return hold('FailingOver', 'it is removed once its replacements are ready');
  const leaving = isLeaving(context);
  if (!leaving && !(dropped && entry.removeAt !== undefined)) return hold('Pending', PENDING);
  const wait = leaving ? undefined : reasonToWait(context);
  if (wait) return hold(...wait);

  const { policy, writer } = entry.onRemove ?? {};
  const honoured =
    policy === 'Keep' ||
    sender.subscription.spec.delegate ||
    (writer && !lacksRight(model, writer, 'delete', key, cluster));
  return {
    action: 'remove',
    markedAt: leaving ? seat.since : (entry.removeAt ?? 0),
    onRemove: honoured ? policy : undefined,
  };
}

/** Nothing, unless the sender's ledger has both the object and the cluster: what is not written down is not sent. */
export function stanceOf(model: Model, sender: Sender, key: ObjectKey, cluster: Member): Stance | undefined {
  const ledger = model.ledgers.get(sender.id);
  const entry = model.ledgers.entries(sender.id).get(key);
  const seat = ledger?.seats[cluster.uid];
  if (!ledger || !entry || !seat) return undefined;
  const template =
    !sender.deleting && model.selections.get(sender.id)?.wanted.has(key) ? model.templates.get(key) : undefined;
  const context = { model, sender, key, cluster, ledger, entry, seat };
  const outcome = template && !seat.state ? whenWanted(context, template) : whenUnwanted(context, !template);
  return Object.assign(outcome, { sender, apiVersion: template?.object.apiVersion ?? entry.apiVersion });
}
