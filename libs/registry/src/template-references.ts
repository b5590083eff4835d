import { objectKey, type ObjectKey } from '@umbra/api';
import { groupKindOf, isJsonObject, valueAt, withValueAt, type Json, type KubeObject, type Labels } from '@umbra/kube';

/** A bound resource whose owners and `claimRef` name templates by the UIDs that they have on the hub. */
export function withTemplateUids(live: KubeObject, uids: ReadonlyMap<ObjectKey, string>): KubeObject {
  const rewrite = (reference: Json): Json => {
    if (!isJsonObject(reference)) return reference;
    const { apiVersion = 'v1', kind = 'PersistentVolumeClaim', namespace = live.metadata.namespace ?? '' } = reference;
    const { name } = reference;
    if (typeof apiVersion !== 'string' || typeof kind !== 'string') return reference;
    if (typeof namespace !== 'string' || typeof name !== 'string') return reference;
    const uid = uids.get(objectKey(groupKindOf({ apiVersion, kind }), namespace, name));
    // A version from the cluster's store means nothing on the hub.
    return uid ? { ...reference, uid, resourceVersion: undefined } : reference;
  };
  const paths = [['metadata', 'ownerReferences'], ...(live.kind === 'PersistentVolume' ? [['spec', 'claimRef']] : [])];
  return paths.reduce((object, path) => {
    const value = valueAt(object, path);
    return value ? withValueAt(object, path, Array.isArray(value) ? value.map(rewrite) : rewrite(value)) : object;
  }, live);
}

const JOB_UID_LABELS = ['batch.kubernetes.io/controller-uid', 'controller-uid'];

/** A Job selects its pods by its UID, which is another on the hub. These labels let the hub's Job select a bound pod. */
export function jobLabels({ metadata }: KubeObject, root: ObjectKey, templateUid: string): Labels {
  const { labels, namespace, ownerReferences = [] } = metadata;
  const job = ownerReferences.find((owner) => objectKey(groupKindOf(owner), namespace, owner.name) === root);
  if (job?.kind !== 'Job') return {};
  return Object.fromEntries(JOB_UID_LABELS.flatMap((key) => (labels?.[key] === job.uid ? [[key, templateUid]] : [])));
}
