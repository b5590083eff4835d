import { ANNOTATION, ignoredFields } from '@umbra/api';
import {
  arrayOrEmpty,
  fieldUnion,
  groupKindOf,
  messageOf,
  objectOrEmpty,
  valueAt,
  withValueAt,
  type FieldSet,
  type Json,
  type JsonObject,
  type KubeObject,
} from '@umbra/kube';
import { kindFields, type ClusterField } from './kinds.js';
import { entriesOf, fieldsAt, fieldsOf, isOwnEntry, ownedPart, stepsTo } from './managed-fields.js';
import { rewriteAt } from './places.js';

const NOTE = ['metadata', 'annotations', ANNOTATION.ordered];

/** What an earlier order said of the fields that Umbra shares with the cluster. */
function noteOn(live: KubeObject): JsonObject {
  try {
    return objectOrEmpty(JSON.parse(live.metadata.annotations?.[ANNOTATION.ordered] ?? '{}') as Json);
  } catch {
    return {};
  }
}

const nameOf = (item: Json): Json => objectOrEmpty(item).name ?? '';

function pointersOf(object: KubeObject): string[][] {
  try {
    return ignoredFields(object);
  } catch (cause) {
    throw new Error(`${ANNOTATION.ignoreFields} is not valid: ${messageOf(cause)}`, { cause });
  }
}

/**
 * The ordered object, with a note of what cannot be told from the live one later: that the order was for no replicas,
 * or which items of a shared list are the order's.
 */
export function withNote(ordered: KubeObject, replicasPath: readonly string[] | undefined): KubeObject {
  const { sharedList } = kindFields(groupKindOf(ordered));
  let note: JsonObject | undefined;
  if (replicasPath && valueAt(ordered, replicasPath) === 0) note = { replicas: 0 };
  else if (sharedList && ordered[sharedList]) note = { [sharedList]: arrayOrEmpty(ordered[sharedList]).map(nameOf) };
  return withValueAt(ordered, NOTE, note && JSON.stringify(note));
}

/** Whether `leaveToCluster` may change anything, as far as the order alone tells. */
export function mayHaveClusterFields(ordered: KubeObject): boolean {
  const { clusterFields = [], sharedList } = kindFields(groupKindOf(ordered));
  const appears = (path: string[]): boolean => path[0] !== 'metadata' || valueAt(ordered, path) !== undefined;
  return sharedList !== undefined || pointersOf(ordered).length > 0 || clusterFields.some(({ path }) => appears(path));
}

/** Whether an order changes replicas to or from zero, which is applied even under an autoscaler. */
export function crossesZero(ordered: KubeObject, live: KubeObject, replicasPath: readonly string[]): boolean {
  const owned = fieldsAt(
    fieldsOf(entriesOf(live).filter(isOwnEntry)),
    replicasPath.map((step) => `f:${step}`),
  );
  const wasZero = noteOn(live).replicas === 0 || (owned !== undefined && valueAt(live, replicasPath) === 0);
  return wasZero !== (valueAt(ordered, replicasPath) === 0);
}

export type Tailored = {
  object: KubeObject;
  /** The fields that were left out, as steps of a field tree. */
  ceded: string[][];
  /** Whether it has values from the live object, and so is good only for that version of it. */
  copies: boolean;
};

/** Adds the items that the cluster has put in a list which can only be written whole. */
function withClusterItems(ordered: KubeObject, live: KubeObject, field: string, owned: FieldSet): KubeObject {
  const [wanted, found] = [arrayOrEmpty(ordered[field]), arrayOrEmpty(live[field])];
  const [wantedNames, foundNames] = [wanted.map(nameOf), found.map(nameOf)];
  const earlier = arrayOrEmpty(noteOn(live)[field] ?? (owned?.[`f:${field}`] ? foundNames : []));
  const added = found.filter((item) => !wantedNames.includes(nameOf(item)) && !earlier.includes(nameOf(item)));
  if (added.length === 0 || (wanted.length === 0 && added.length === found.length && !owned?.[`f:${field}`]))
    return ordered;
  // The cluster's order of the items stands for as long as it has the right ones.
  const isRight =
    wantedNames.every((name) => foundNames.includes(name)) && wanted.length + added.length === found.length;
  const merged = { ...ordered, [field]: isRight ? found : [...wanted, ...added] };
  return withValueAt(merged, NOTE, JSON.stringify({ [field]: wantedNames }));
}

/**
 * What to apply so that the cluster's own fields stay as they are. One that Umbra does not own is left out. One that
 * it owns would be dropped by that, so it is set to the value that it has.
 */
export function leaveToCluster(
  ordered: KubeObject,
  live: KubeObject,
  { inherited, more }: { inherited: FieldSet; more: string[][] },
): Tailored {
  const { clusterFields = [], sharedList } = kindFields(groupKindOf(ordered));
  const all = fieldsOf(entriesOf(live));
  const owned = fieldsOf(entriesOf(live).filter(isOwnEntry));
  const others = fieldsOf(entriesOf(live).filter((entry) => !isOwnEntry(entry)));
  const object = sharedList ? withClusterItems(ordered, live, sharedList, fieldUnion(owned, inherited)) : ordered;
  const result: Tailored = { object, ceded: [], copies: object !== ordered };
  const always = [...more, ...pointersOf(ordered)].map((path): ClusterField => ({ path, when: () => true }));
  for (const field of [...clusterFields, ...always]) {
    result.object = rewriteAt({ ordered: result.object, live }, field.path, (place) => {
      const steps = stepsTo(place.trail, all);
      const mine = steps && fieldsAt(owned, steps);
      if (!field.when({ ...place, isUmbras: mine !== undefined, object: ordered })) return place.ordered;
      if (steps && !mine) return void result.ceded.push(steps);
      result.copies = true;
      return steps ? ownedPart(place.live, mine, fieldsAt(others, steps)) : place.live;
    });
  }
  return { ...result, object: withIdentityOf(object, result.object) };
}

/** However wide a pointer is, it covers neither the object's name nor Umbra's own annotations. */
function withIdentityOf(ordered: KubeObject, tailored: Partial<KubeObject>): KubeObject {
  const isUmbras = ([name]: [string, string]): boolean => name.startsWith('umbra.dev/');
  const annotations = [
    ...Object.entries(tailored.metadata?.annotations ?? {}).filter((entry) => !isUmbras(entry)),
    ...Object.entries(ordered.metadata.annotations ?? {}).filter(isUmbras),
  ];
  const { apiVersion, kind, metadata } = ordered;
  const { name, namespace } = metadata;
  return {
    ...tailored,
    apiVersion,
    kind,
    metadata: {
      name,
      namespace,
      labels: tailored.metadata?.labels,
      annotations: annotations.length > 0 ? Object.fromEntries(annotations) : undefined,
    },
  };
}
