import { digestOf, type ObjectKey, type Order } from '@umbra/api';
import type { Member } from '@umbra/placement';
import type { Model } from '../index/indexer.js';
import { stanceOf, type Stance } from './intent.js';

export type Decision = {
  /** Oldest sender first. */
  stances: Stance[];
  /** The stance that the order follows. */
  ruling?: Stance;
  order?: Order;
};

const isHold = (stance: Stance, reason?: string): boolean =>
  stance.action === 'hold' && (reason ?? stance.reason) === stance.reason;

/** A pause holds against everyone. Otherwise the oldest sender that wants the object, and has the right to, decides. */
function rule(stances: readonly Stance[]): Stance | undefined {
  return (
    stances.find((stance) => isHold(stance, 'Paused')) ??
    stances.find(
      (stance) =>
        stance.action === 'apply' || (stance.action === 'hold' && stance.wanted && stance.reason !== 'Forbidden'),
    ) ??
    stances.find((stance) => isHold(stance)) ??
    stances.find((stance) => stance.action === 'remove' && stance.onRemove === 'Keep') ??
    stances.find(({ action }) => action === 'remove')
  );
}

function toOrder(key: ObjectKey, ruling: Stance, stances: readonly Stance[]): Order | undefined {
  const { apiVersion } = ruling;
  switch (ruling.action) {
    case 'apply': {
      const { object, digest } = ruling.rendered;
      const adopt = stances.some((stance) => stance.action === 'apply' && stance.adopt) || undefined;
      const { requires, template, sender } = ruling;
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
        access: sender.access || undefined,
        requires,
      };
    }
    case 'hold':
      return { key, stamp: 'hold', apiVersion, action: 'hold' };
    case 'remove': {
      // The time of the mark keeps the confirmation of an earlier removal from counting for this one.
      const digest = digestOf(
        JSON.stringify([ruling.onRemove, stances.map((stance) => stance.action === 'remove' && stance.markedAt)]),
      );
      return { key, stamp: digest, apiVersion, action: 'remove', digest, onRemove: ruling.onRemove };
    }
    case 'release':
      return undefined;
  }
}

/** What a cluster should do about an object. It is a function of the model alone, and so the same on every replica. */
export function decide(model: Model, key: ObjectKey, cluster: Member): Decision {
  const stances: Stance[] = [];
  for (const senderId of model.ledgers.covering(key, cluster.uid)) {
    const sender = model.sender(senderId);
    const stance = sender && stanceOf(model, sender, key, cluster);
    if (stance) stances.push(stance);
  }
  if (stances.length > 1)
    stances.sort((a, b) => a.sender.createdAt - b.sender.createdAt || (a.sender.id < b.sender.id ? -1 : 1));
  const ruling = rule(stances);
  return { stances, ruling, order: ruling && toOrder(key, ruling, stances) };
}
