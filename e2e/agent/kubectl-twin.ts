import { objectOrEmpty, withValueAt, type Json, type KubeObject } from '@umbra/kube';

/** What Umbra, kubectl and Helm mark their objects with, and counts that depend on how fast a controller was. */
const MARKS =
  /^(umbra\.dev\/|meta\.helm\.sh\/|app\.kubernetes\.io\/managed-by$|kubectl\.kubernetes\.io\/last-applied|deployment\.kubernetes\.io\/revision$)/;

/** What each cluster allocates for itself. Only whether it is there is compared. */
const ALLOCATED = new Set(['clusterIP', 'clusterIPs', 'healthCheckNodePort', 'nodePort']);

function withoutMarks(map: Json | undefined): Json | undefined {
  const kept = Object.entries(objectOrEmpty(map)).filter(([key]) => !MARKS.test(key));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** A live object without what must differ between two clusters: its identity, its status, and the marks of its applier. */
export function comparable(live: KubeObject): Json {
  const { status, metadata, ...content } = live;
  const { name, namespace, labels, annotations, finalizers, ownerReferences, uid = '' } = metadata;
  let object: KubeObject = { ...content, metadata: { name, namespace, finalizers, ownerReferences } };
  object = withValueAt(object, ['metadata', 'labels'], withoutMarks(labels));
  object = withValueAt(object, ['metadata', 'annotations'], withoutMarks(annotations));
  const text = JSON.stringify(object, (key, value: unknown) =>
    live.kind === 'Service' && ALLOCATED.has(key) && String(value) !== 'None' ? 'allocated' : value,
  ).replaceAll(uid, 'UID');
  return JSON.parse(text.replace(/kube-api-access-\w{5}/g, 'kube-api-access')) as Json;
}
