import type { KubeObject } from '@umbra/kube';
import { ANNOTATION } from './names.js';

/** A live object without what must never leave its cluster. The agent applies it, and the hub does again. */
export function reportable(object: KubeObject): KubeObject {
  const { managedFields, ...metadata } = object.metadata;
  if (metadata.annotations?.[ANNOTATION.lastApplied] !== undefined) {
    const { [ANNOTATION.lastApplied]: lastApplied, ...annotations } = metadata.annotations;
    metadata.annotations = annotations;
  }
  if (object.kind !== 'Secret' || object.apiVersion !== 'v1') return { ...object, metadata };
  // Tools such as kapp keep a copy of the whole Secret in an annotation of their own.
  const { data, stringData, ...rest } = object;
  const { annotations, ...bare } = metadata;
  return { ...rest, metadata: bare };
}
