import { ANNOTATION, digestOf, isRecreated, parseKey, type ObjectKey, type Order } from '@umbra/api';
import { traitsOf } from '@umbra/interpreter';
import type { KubeObject } from '@umbra/kube';
import type { ClusterInfo } from '@umbra/placement';
import type { Template } from '../index/source.js';
import { liveOf } from '../reports/shared-text.js';
import { stateFor, type DeliveryState } from '../state.js';
import { namespaceLabelsFor } from './implied-namespace.js';
import { holdsKept, obstacleTo } from './obstacles.js';
import { deletes, reportOf, type Intent, type Wait } from './outcome.js';
import { rulingOn, type Ruling } from './ruling.js';

export type Decision = Ruling & {
  order?: Order;
  /** What a removal waits for. Time and any report can end it, so whoever acts on a decision that has one asks again. */
  obstacle?: Wait;
};

/** Any other order's stamp starts with the digest that its report will have. */
export const HOLD_STAMP = 'hold';

const hold = (key: ObjectKey, { apiVersion }: Intent): Order => ({
  key,
  stamp: HOLD_STAMP,
  apiVersion,
  action: 'hold',
});

/**
 * A cluster runs a Job or a Pod once for each template UID, even after it has been cleaned away. One that is replaced on
 * change is to run once for each spec.
 */
function templateUidOf({ key, object: { metadata } }: Template, sent: KubeObject): string {
  const runsAgain = isRecreated(sent) && traitsOf(parseKey(key).groupKind).runsOnce;
  return `${metadata.uid ?? ''}${runsAgain ? `:${digestOf(JSON.stringify(sent.spec))}` : ''}`;
}

function toOrder(key: ObjectKey, ruling: Intent, intents: readonly Intent[]): Order | undefined {
  const { apiVersion } = ruling;
  switch (ruling.action) {
    case 'apply': {
      const { object, digest } = ruling.rendered;
      const adopt = intents.some((intent) => intent.action === 'apply' && intent.adopt) || undefined;
      const { requires, template, source } = ruling;
      const stamp = `${digest}${adopt ? '+' : ''}${requires ? '?' : ''}`;
      return {
        key,
        stamp,
        apiVersion,
        action: 'apply',
        object,
        digest,
        templateUid: templateUidOf(template, object),
        adopt,
        access: source.access || undefined,
        requires,
        group: source.id,
      };
    }
    case 'hold':
      return hold(key, ruling);
    case 'remove': {
      // The time of the mark keeps the confirmation of an earlier removal from counting for this one.
      const digest = digestOf(
        JSON.stringify([ruling.onRemove, intents.map((intent) => intent.action === 'remove' && intent.markedAt)]),
      );
      return { key, stamp: digest, apiVersion, action: 'remove', digest, onRemove: ruling.onRemove };
    }
    case 'release':
      return undefined;
  }
}

/** What a cluster should do about an object. It is the one source of orders, and plans, `why` and status ask it too. */
export function decide(state: DeliveryState, key: ObjectKey, cluster: ClusterInfo): Decision {
  const { intents, ruling } = rulingOn(state, key, cluster);
  const order = ruling && toOrder(key, ruling, intents);
  if (ruling && order?.action === 'apply')
    order.namespaceLabels = namespaceLabelsFor(stateFor(state, ruling.source), ruling.source, key, cluster);
  if (ruling?.action !== 'remove' || order?.action !== 'remove') return { intents, ruling, order };

  const isBegun = reportOf(state.index, key, cluster)?.value.digest === order.digest;
  const obstacle = obstacleTo({ state: stateFor(state, ruling.source), key, cluster }, ruling, { intents, isBegun });
  if (obstacle) return { intents, ruling, obstacle, order: hold(key, ruling) };
  if (isBegun || ruling.onRemove !== 'Delete' || !holdsKept(state, key, cluster)) return { intents, ruling, order };
  const leaving = { ...ruling, onRemove: 'Keep' as const };
  return { intents, ruling: leaving, order: toOrder(key, leaving, intents) };
}

/** Whether an object that its cluster is about to report as removed has been left there, rather than deleted. */
export function isLeftInCluster(state: DeliveryState, key: ObjectKey, cluster: ClusterInfo): boolean {
  const report = reportOf(state.index, key, cluster)?.value;
  if (report?.state === 'Removed' || report?.state === 'Conflict') return false;
  const { order } = decide(state, key, cluster);
  const onRemove = order?.action === 'remove' ? order.onRemove : undefined;
  const { annotations = {} } = liveOf(report)?.metadata ?? {};
  const isAdopted = annotations[ANNOTATION.adopted] !== undefined && onRemove === undefined;
  return annotations[ANNOTATION.onRemove] === 'Keep' || isAdopted || !deletes(key, onRemove);
}
