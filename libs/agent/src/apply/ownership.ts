import { ANNOTATION, digestOf, LABEL, reportable, type Receipt } from '@umbra/api';
import { canonicalJson, type JsonObject, type KubeObject } from '@umbra/kube';
import { entriesOf, fieldsAt, fieldsOf, isOwnEntry, MANAGER, ownedPart } from '../fields/managed-fields.js';
import { isShared } from '../fields/takeover.js';

/** A live object, cut down to what the agent needs of it. */
export type Seen = {
  object: KubeObject;
  /** Digests of which fields Umbra owns and of their values, with a dot between. Absent: Umbra has not applied it. */
  fields: string | undefined;
  /** Whether another field manager has one of those fields too. */
  shared: boolean;
  adopted: boolean;
  keep: boolean;
};

export const MANAGED_SELECTOR = `${LABEL.managed}=true`;

/**
 * Whoever changes or removes a field takes it from its owner, so most drift shows as a change in what Umbra owns. A
 * restore changes values and not owners. What others add, such as a sidecar or an allocated address, is neither.
 */
export function see(live: KubeObject): Seen {
  const { annotations } = live.metadata;
  const own = entriesOf(live).filter(isOwnEntry);
  const owned = fieldsOf(own);
  // An adoption first takes over fields, in an entry with no time. The object is Umbra's once an apply has followed.
  const isApplied =
    own.some(({ time }) => time) || fieldsAt(owned, ['f:metadata', 'f:labels', `f:${LABEL.managed}`]) !== undefined;
  const others = fieldsOf(entriesOf(live).filter((entry) => !isOwnEntry(entry) && entry.subresource !== 'status'));
  return {
    object: reportable(live),
    fields: isApplied
      ? `${digestOf(JSON.stringify(owned ?? {}))}.${digestOf(canonicalJson(ownedPart(live, owned, others)))}`
      : undefined,
    shared: isShared(live),
    adopted: annotations?.[ANNOTATION.adopted] === 'true',
    keep: annotations?.[ANNOTATION.onRemove] === 'Keep',
  };
}

/** It is the object that the receipt is about, and Umbra's fields are as they were. */
export function isUndisturbed({ object, fields }: Seen, last: Receipt | undefined): boolean {
  if (!last || last.uid !== object.metadata.uid) return false;
  if (last.fields === fields) return true;
  // A receipt of release 0.1.0 has no digest of values, and either side may have been restored since.
  return last.fields === fields?.split('.')[0] && object.metadata.resourceVersion === last.version;
}

/** Someone can take every field of Umbra's, and it is still the object that Umbra made. */
export function isOurs(seen: Seen, last: Receipt | undefined): boolean {
  return seen.fields !== undefined || (last?.fields !== undefined && last.uid === seen.object.metadata.uid);
}

/** The template that an object of Umbra's was last applied for, if that is known. */
export function templateUidOf({ object: { metadata } }: Seen, last: Receipt | undefined): string | undefined {
  return metadata.annotations?.[ANNOTATION.templateUid] ?? (last?.uid === metadata.uid ? last?.templateUid : undefined);
}

export type Marks = { adopted: boolean; templateUid: string | undefined };

/** The object marked as Umbra's. A template that was exported from a cluster may carry marks, which count for nothing. */
export function marked(object: KubeObject, { adopted, templateUid }: Marks): KubeObject {
  const { [ANNOTATION.adopted]: claimed, [ANNOTATION.templateUid]: stale, ...rest } = object.metadata.annotations ?? {};
  const annotations = {
    ...rest,
    ...(adopted && { [ANNOTATION.adopted]: 'true' }),
    ...(templateUid && { [ANNOTATION.templateUid]: templateUid }),
  };
  const metadata = {
    ...object.metadata,
    labels: { ...object.metadata.labels, [LABEL.managed]: 'true' },
    annotations: Object.keys(annotations).length > 0 ? annotations : undefined,
  };
  return { ...object, metadata };
}

/** A merge patch that hands an adopted object back. Its fields stay, under a manager that is not Umbra's. */
export function releasePatch(live: KubeObject): JsonObject {
  const entries = entriesOf(live);
  const own = entries.filter(isOwnEntry);
  const released = own
    .slice(0, 1)
    .map((entry) => ({ ...entry, manager: MANAGER.released, operation: 'Update', fieldsV1: fieldsOf(own) }));
  return {
    metadata: {
      resourceVersion: live.metadata.resourceVersion,
      managedFields: [
        ...entries.filter((entry) => !isOwnEntry(entry) && entry.manager !== MANAGER.released),
        ...released,
      ],
      labels: { [LABEL.managed]: null },
      annotations: { [ANNOTATION.adopted]: null, [ANNOTATION.templateUid]: null, [ANNOTATION.ordered]: null },
    },
  };
}
