import type { ObjectKey, Subscription } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import type { KubeObject, User } from '@umbra/kube';

export type Template = { key: ObjectKey; object: KubeObject; writer: User; changedAt: number };

/** What sends objects to clusters, and so has a ledger: a Subscription, or the RBAC that goes with a Grant. */
export type Source = {
  id: string;
  subscription: Subscription;
  owner: User;
  createdAt: number;
  /** When its spec last changed, other than by a pause. */
  changedAt: number;
  deleting: boolean;
  /** It stems from a Grant, and so has no Subscription in the API. */
  access: boolean;
};

export type SubscriptionNotes = { createdAt: number; changedAt: number };

export function sourceOf({ object, creator, notes }: ObjectRecord<Subscription>): Source {
  const { createdAt, changedAt } = notes as SubscriptionNotes;
  const { uid = '', deletionTimestamp } = object.metadata;
  return {
    id: uid,
    subscription: object,
    owner: creator,
    createdAt,
    changedAt,
    deleting: deletionTimestamp !== undefined,
    access: false,
  };
}

export function describeSource({ subscription: { metadata }, access }: Source): string {
  return access ? `Grant ${metadata.name}` : `${metadata.namespace}/${metadata.name}`;
}
