import { digestOf, type ObjectKey, type Order } from '@umbra/api';
import type { ClusterInfo } from '@umbra/placement';
import type { DeliveryState } from '../state.js';
import { intentOf, type Intent } from './intent.js';

export type Decision = {
  /** Oldest source first. */
  intents: Intent[];
  /** The intent that the order follows. */
  ruling?: Intent;
  order?: Order;
};

const isHold = (intent: Intent, reason?: string): boolean =>
  intent.action === 'hold' && (reason ?? intent.reason) === intent.reason;

/** A pause holds against everyone. Otherwise the oldest source that wants the object, and has the right to, decides. */
function rule(intents: readonly Intent[]): Intent | undefined {
  return (
    intents.find((intent) => isHold(intent, 'Paused')) ??
    intents.find(
      (intent) =>
        intent.action === 'apply' || (intent.action === 'hold' && intent.wanted && intent.reason !== 'Forbidden'),
    ) ??
    intents.find((intent) => isHold(intent)) ??
    intents.find((intent) => intent.action === 'remove' && intent.onRemove === 'Keep') ??
    intents.find(({ action }) => action === 'remove')
  );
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
        templateUid: template.object.metadata.uid ?? '',
        adopt,
        access: source.access || undefined,
        requires,
      };
    }
    case 'hold':
      return { key, stamp: 'hold', apiVersion, action: 'hold' };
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
  const { index } = state;
  const intents: Intent[] = [];
  for (const sourceId of index.ledgers.covering(key, cluster.uid)) {
    const source = index.source(sourceId);
    const intent = source && intentOf(state, source, key, cluster);
    if (intent) intents.push(intent);
  }
  if (intents.length > 1)
    intents.sort((a, b) => a.source.createdAt - b.source.createdAt || (a.source.id < b.source.id ? -1 : 1));
  const ruling = rule(intents);
  return { intents, ruling, order: ruling && toOrder(key, ruling, intents) };
}
