import { ANNOTATION } from '@umbra/api';
import { textAt } from '@umbra/interpreter';
import {
  fieldUnion,
  groupKindOf,
  objectOrEmpty,
  valueAt,
  type FieldSet,
  type Json,
  type KubeObject,
  type ManagedFieldsEntry,
} from '@umbra/kube';
import { containersOf, kindFields } from './kinds.js';
import {
  entriesOf,
  fieldsAt,
  fieldsIn,
  fieldsOf,
  isRival,
  MANAGER,
  onlyField,
  stepsTo,
  without,
} from './managed-fields.js';
import { placesAt } from './places.js';

/** What an adoption takes from whoever applied the object before. */
export type Inheritance = {
  /** What they wrote. It becomes Umbra's, and is dropped unless it is ordered. */
  authored: FieldSet;
  /** That, and the defaults that their writes were credited with, which become nobody's. */
  held: FieldSet;
};

/** The field managers of programs that apply manifests, as opposed to controllers and to people who edit. */
const APPLIERS = new Set([
  ...['', '-client-side-apply', '-create', '-replace', '-last-applied'].map((suffix) => `kubectl${suffix}`),
  ...['helm', 'helm-controller', 'kustomize-controller', 'argocd-controller', 'argocd-application-controller'],
  ...['kapp', 'fleetagent', 'Terraform', 'HashiCorp', 'before-first-apply', MANAGER.released],
]);

const inMetadata = (...names: string[]): string[] => ['metadata', ...names].map((name) => `f:${name}`);
const LAST_APPLIED = inMetadata('annotations', ANNOTATION.lastApplied);

/** No order has these, so taking them over would drop them. With Helm's marks, Helm can have a released object back. */
const NEVER_INHERITED = [
  ['f:status'],
  inMetadata('finalizers'),
  inMetadata('ownerReferences'),
  inMetadata('generateName'),
  inMetadata('labels', 'app.kubernetes.io/managed-by'),
  ...[
    'meta.helm.sh/release-name',
    'meta.helm.sh/release-namespace',
    'helm.sh/resource-policy',
    ANNOTATION.onRemove,
  ].map((name) => inMetadata('annotations', name)),
];

const keepsRecord = (entry: ManagedFieldsEntry): boolean => fieldsAt(fieldsOf([entry]), LAST_APPLIED) !== undefined;

/** kubectl's record of the last apply. Whoever keeps it is an applier, under any name. */
function lastApplied(live: KubeObject): Json | undefined {
  try {
    const record = objectOrEmpty(JSON.parse(live.metadata.annotations?.[ANNOTATION.lastApplied] ?? '') as Json);
    if (live.kind !== 'Secret') return record;
    return { ...record, data: { ...objectOrEmpty(record.data), ...objectOrEmpty(record.stringData) } };
  } catch {
    return undefined;
  }
}

function defaultPullPolicy(image: string): string {
  const [, tag, digest] = /(?::([^:/@]+))?(@.*)?$/.exec(image) ?? [];
  return tag === 'latest' || (!tag && !digest) ? 'Always' : 'IfNotPresent';
}

/** The values that look like a default which depends on another field. If dropped, they might come back different. */
function likelyDefaults(live: KubeObject, held: FieldSet): string[][] {
  const groupKind = groupKindOf(live);
  const policies = containersOf(groupKind)
    .flatMap((path) => placesAt({ ordered: live, live }, path))
    .filter((place) => textAt(place.live, 'imagePullPolicy') === defaultPullPolicy(textAt(place.live, 'image') ?? ''))
    .map(({ trail }) => stepsTo([...trail, 'imagePullPolicy'], held));
  const podLabels = kindFields(groupKind).inheritsLabels && valueAt(live, ['spec', 'template', 'metadata', 'labels']);
  const labels = Object.keys(objectOrEmpty(podLabels)).map((name) => inMetadata('labels', name));
  return [...policies.filter((steps) => steps !== undefined), ...labels];
}

/** A Secret that was applied with `stringData` is owned under that name, and stored as `data`. */
function asStored(fields: FieldSet, live: KubeObject): FieldSet {
  const { 'f:stringData': stringData, ...rest } = fields ?? {};
  return stringData && live.kind === 'Secret' ? fieldUnion({ 'f:data': stringData }, rest) : fields;
}

function authoredIn(entry: ManagedFieldsEntry, live: KubeObject): FieldSet {
  const fields = asStored(fieldsOf([entry]), live);
  if (entry.operation === 'Apply') return fields;
  const record = keepsRecord(entry) ? lastApplied(live) : undefined;
  return record ? fieldsIn(record, fields) : likelyDefaults(live, fields).reduce(without, fields);
}

export function inheritanceOf(live: KubeObject): Inheritance {
  const appliers = entriesOf(live).filter(
    (entry) =>
      isRival(entry) &&
      entry.apiVersion === live.apiVersion &&
      (APPLIERS.has(entry.manager ?? '') || keepsRecord(entry)),
  );
  // The record would be out of date from now on, and a Secret's holds its values.
  const record =
    live.metadata.annotations?.[ANNOTATION.lastApplied] === undefined ? undefined : onlyField(LAST_APPLIED);
  const inheritable = (sets: FieldSet[]): FieldSet => NEVER_INHERITED.reduce(without, sets.reduce(fieldUnion, record));
  return {
    authored: inheritable(appliers.map((entry) => authoredIn(entry, live))),
    held: inheritable([fieldsOf(appliers)]),
  };
}
