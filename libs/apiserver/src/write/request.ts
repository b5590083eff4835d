import { StatusError, type Json, type Kind, type KubeObject, type User } from '@umbra/kube';
import type { Cached, ObjectRecord } from '../record.js';

export type FieldValidation = 'Strict' | 'Warn' | 'Ignore';

/** Who writes what, and how. The namespace of a cluster-scoped object is the empty string. */
export interface Target {
  kind: Kind;
  namespace: string;
  name: string;
  subresource: string | undefined;
  user: User;
  manager: string;
  dryRun: boolean;
  fieldValidation: FieldValidation;
  warn(text: string): void;
}

export type Change =
  | { type: 'create' | 'replace' | 'json' | 'merge' | 'strategic'; body: Json }
  | { type: 'apply'; body: Json; force: boolean; beforeCreate?(): void }
  | { type: 'edit'; edit(object: KubeObject): KubeObject | undefined };

export type Preconditions = { uid?: string; resourceVersion?: string };

export function objectError(
  code: number,
  reason: string,
  { kind, name }: Pick<Target, 'kind' | 'name'>,
  phrase: (subject: string) => string,
): StatusError {
  const subject = `${kind.plural}${kind.group && `.${kind.group}`} ${JSON.stringify(name)}`;
  return new StatusError(code, reason, phrase(subject), { name, group: kind.group || undefined, kind: kind.plural });
}

export function writeConflict(target: Target, cause: string): StatusError {
  return objectError(409, 'Conflict', target, (subject) => `Operation cannot be fulfilled on ${subject}: ${cause}`);
}

/** A version holds if it is no older than the last author's write, so that a report never makes an edit conflict. */
export function checkPreconditions(
  target: Target,
  { value, revision }: Cached<ObjectRecord>,
  { uid, resourceVersion }: Preconditions,
): void {
  const stored = value.object.metadata.uid;
  if (uid && uid !== stored) {
    throw writeConflict(target, `Precondition failed: UID in precondition: ${uid}, UID in object meta: ${stored}`);
  }
  // A restore numbers records afresh, and may leave `authoredAt` ahead of them.
  const authoredAt = Math.min(value.authoredAt ?? revision, revision);
  if (resourceVersion && !(Number(resourceVersion) >= authoredAt && Number(resourceVersion) <= revision)) {
    throw writeConflict(
      target,
      'the object has been modified; please apply your changes to the latest version and try again',
    );
  }
}
