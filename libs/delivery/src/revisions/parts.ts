import type { ObjectKey, Revision, RevisionChange } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import type { KubeObject, User } from '@umbra/kube';
import type { OverrideRecord } from '../index/override-record.js';

// How Revisions are stored. A Revision has a part for each template and override that differs from the Revision before,
// and a header, which is written last and makes them count. It has all other parts in common with earlier Revisions.

type Common = {
  /** The first Revision that had this content. A part is written again when only its author or its role changes. */
  from: number;
  /** Absent when there is nothing to tell people. */
  change?: Omit<RevisionChange, 'object'>;
};

export type TemplatePart = Common & {
  type: 'template';
  digest: string;
  /** As it is sent where no override applies, with the template's UID. */
  object: KubeObject;
  writer: User;
  changedAt: number;
  /** ApplyLater overrides that were written by this time are in effect. */
  activeUpTo: number;
  /** Set unless a feed selects it: a template that it is a dependency of. */
  via?: ObjectKey;
  /** What it names as its own dependencies. */
  uses?: ObjectKey[];
  /** It is a wave's check. */
  isCheck?: boolean;
};

export type OverridePart = Common & { type: 'override'; digest: string; override: OverrideRecord };

export type RemovalPart = Common & {
  type: 'removal';
  digest?: undefined;
  at: number;
  /** The `since` of the ledger entry that it ends. If the object has come back and gone again, it needs another. */
  since: number;
  /** Those who caused it. Each must have the right to delete the object in a cluster, as must the source's owner. */
  authors: User[];
  /** For a dependency: the templates that used it. */
  parents?: ObjectKey[];
};

export type Part = TemplatePart | OverridePart | RemovalPart;

/** A template's key, or that and the key of one of its overrides. */
export type PartId = string;

export const overridePartId = (key: ObjectKey, overrideKey: ObjectKey): PartId => `${key}/${overrideKey}`;

export function parsePartId(id: PartId): { key: ObjectKey; overrideKey: ObjectKey | undefined } {
  const steps = id.split('/');
  return { key: steps.slice(0, 3).join('/'), overrideKey: steps.slice(3).join('/') || undefined };
}

export type RevisionHeader = ObjectRecord<Revision>;

export const REVISIONS = 'revisions';
export const PARTS = 'revision-parts';
export const revisionKey = (sourceId: string, number: number): string => `${REVISIONS}/${sourceId}/${number}`;
export const partKey = (sourceId: string, number: number, id: PartId): string => `${PARTS}/${sourceId}/${number}/${id}`;

/** Reads the key of a header, which has no `id`, or of a part. */
export function parseRevisionKey(stored: string): { sourceId: string; number: number; id: PartId } {
  const [, sourceId = '', number, ...id] = stored.split('/');
  return { sourceId, number: Number(number), id: id.join('/') };
}
