import { ANNOTATION, isKeptByHelm, type ObjectKey, type Subscription } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import type { KubeObject, User } from '@umbra/kube';
import type { Ledger, RemovalPolicy, Undo } from '../schema.js';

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
  /** Who last edited it. */
  editor: User;
} & Pick<SubscriptionNotes, 'undo' | 'promotions'>;

/** Someone stands in for the authors of all that is in a Revision, wherever they have the rights themselves. */
export type Promotion = {
  at: number;
  by: User;
  revision: number;
  /** The wave that it lets the Revision into. It then counts in that wave's clusters only. */
  wave?: string;
  force?: boolean;
  /** The time of the automatic undo that it ends. */
  overrules?: number;
};

export type SubscriptionNotes = { createdAt: number; changedAt: number; undo?: Undo; promotions?: Promotion[] };

export function sourceOf({ object, creator, writer, notes }: ObjectRecord<Subscription>): Source {
  const { createdAt, changedAt, undo, promotions } = notes as SubscriptionNotes;
  const { uid = '', deletionTimestamp } = object.metadata;
  return {
    id: uid,
    subscription: object,
    owner: creator,
    createdAt,
    changedAt,
    deleting: deletionTimestamp !== undefined,
    access: false,
    editor: writer,
    undo,
    promotions,
  };
}

export function describeSource({ subscription: { metadata }, access }: Source): string {
  return access ? `Grant ${metadata.name}` : `${metadata.namespace}/${metadata.name}`;
}

/** Whether a ledger takes account of its source's spec, and of its last undo. */
export function isUpToDate(ledger: Ledger, source: Source): boolean {
  return ledger.basis === source.changedAt && ledger.undoneAt === source.undo?.at;
}

/** A template's `on-remove` annotation, and who wrote it. */
export function removalPolicyOf({ object, writer }: Pick<Template, 'object' | 'writer'>): RemovalPolicy | undefined {
  const policy = isKeptByHelm(object) ? 'Keep' : object.metadata.annotations?.[ANNOTATION.onRemove];
  return policy === 'Delete' || policy === 'Keep' ? { policy, writer } : undefined;
}
