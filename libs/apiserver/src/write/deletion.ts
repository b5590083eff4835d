import { timestamp, type Kind, type KubeObject } from '@umbra/kube';
import type { Preconditions } from './request.js';

export const ORPHAN = 'orphan';
export const FOREGROUND = 'foregroundDeletion';

export type DeleteOptions = {
  preconditions?: Preconditions;
  propagationPolicy?: 'Orphan' | 'Foreground' | 'Background';
};

/** The object as its finalizers hold it, or nothing if it can go at once. */
export function terminating(
  object: KubeObject,
  kind: Kind,
  { propagationPolicy }: DeleteOptions,
): KubeObject | undefined {
  const { metadata } = object;
  const finalizers = new Set(metadata.finalizers);
  for (const [policy, finalizer] of [
    ['Orphan', ORPHAN],
    ['Foreground', FOREGROUND],
  ] as const) {
    if (propagationPolicy === policy) finalizers.add(finalizer);
    else if (propagationPolicy) finalizers.delete(finalizer);
  }
  if (kind.cleanupFinalizer && !metadata.deletionTimestamp) finalizers.add(kind.cleanupFinalizer);
  if (finalizers.size === 0) return undefined;
  const marks = metadata.deletionTimestamp
    ? undefined
    : { deletionTimestamp: timestamp(), deletionGracePeriodSeconds: 0, generation: (metadata.generation ?? 0) + 1 };
  return { ...object, metadata: { ...metadata, ...marks, finalizers: [...finalizers] } };
}
