import { ANNOTATION, digestOf, FIELD_MANAGER, LABEL, reportable } from '@umbra/api';
import { valueAt, type JsonObject, type KubeObject } from '@umbra/kube';

/** A live object, cut down to what the agent needs of it. */
export type Seen = {
  object: KubeObject;
  /** A digest of which fields Umbra's apply owns. Absent: Umbra has not applied it. */
  fields: string | undefined;
  /** Whether Umbra owns the replica count. */
  ownsReplicas: boolean;
  adopted: boolean;
  keep: boolean;
};

export const MANAGED_SELECTOR = `${LABEL.managed}=true`;

/**
 * Whoever changes or removes a field takes it from its owner, so drift always shows as a change in what Umbra owns.
 * What others add, such as a sidecar or an allocated address, does not.
 */
export function see(live: KubeObject, replicasPath: readonly string[] | undefined): Seen {
  const { managedFields, annotations } = live.metadata;
  const owned: JsonObject | undefined = managedFields?.find(
    ({ manager, operation }) => manager === FIELD_MANAGER && operation === 'Apply',
  )?.fieldsV1;
  return {
    object: reportable(live),
    fields: owned && digestOf(JSON.stringify(owned)),
    ownsReplicas:
      replicasPath !== undefined &&
      valueAt(
        owned,
        replicasPath.map((step) => `f:${step}`),
      ) !== undefined,
    adopted: annotations?.[ANNOTATION.adopted] === 'true',
    keep: annotations?.[ANNOTATION.onRemove] === 'Keep',
  };
}

/** The object as it is applied: marked as Umbra's, and with the preconditions that keep it off anything else. */
export function toApply(object: KubeObject, current: Seen | undefined, adopted: boolean): KubeObject {
  const { [ANNOTATION.adopted]: claimed, ...annotations } = object.metadata.annotations ?? {};
  const metadata = {
    ...object.metadata,
    labels: { ...object.metadata.labels, [LABEL.managed]: 'true' },
    annotations: adopted
      ? { ...annotations, [ANNOTATION.adopted]: 'true' }
      : object.metadata.annotations && annotations,
    // An API server ignores a resourceVersion when an apply creates, and refuses a stale one when it updates.
    ...(current ? { uid: current.object.metadata.uid } : { resourceVersion: '1' }),
  };
  return { ...object, metadata };
}

/** A merge patch that hands an adopted object back. Its fields stay, under a manager that is not Umbra's. */
export function releasePatch({ metadata: { resourceVersion, managedFields } }: KubeObject): JsonObject {
  const renamed = managedFields?.flatMap((entry) => {
    if (entry.manager === `${FIELD_MANAGER}-released`) return [];
    return entry.manager === FIELD_MANAGER
      ? { ...entry, manager: `${FIELD_MANAGER}-released`, operation: 'Update' }
      : entry;
  });
  return {
    metadata: {
      resourceVersion,
      managedFields: renamed,
      labels: { [LABEL.managed]: null },
      annotations: { [ANNOTATION.adopted]: null },
    },
  };
}
