import { ANNOTATION, FIELD_MANAGER } from '@umbra/api';
import {
  fieldDifference,
  fieldIntersection,
  fieldUnion,
  jsonEqual,
  type FieldSet,
  type KubeObject,
  type ManagedFieldsEntry,
} from '@umbra/kube';
import { entriesOf, fieldsAt, fieldsOf, isApplyEntry, isOwnEntry, MANAGER, onlyField } from './managed-fields.js';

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

/** Removes a field together with all that is inside it. */
function without(tree: FieldSet, steps: readonly string[]): FieldSet {
  const [step = '', ...rest] = steps;
  if (!tree?.[step]) return tree;
  const { [step]: child, ...others } = tree;
  const left = rest.length > 0 ? without(child, rest) : undefined;
  if (left) return { ...others, [step]: left };
  // Owning a map as such would let an apply that leaves the map out drop what nobody owns in it.
  return Object.keys(others).some((other) => other !== '.') ? others : undefined;
}

/** Another manager's entry that may share a field with Umbra's. */
const isRival = (entry: ManagedFieldsEntry): boolean =>
  !isOwnEntry(entry) && !entry.subresource && entry.manager !== MANAGER.defaults;

/** Whoever keeps kubectl's record of the last apply is an applier too, under any name. */
const isApplier = (entry: ManagedFieldsEntry): boolean =>
  isRival(entry) && (APPLIERS.has(entry.manager ?? '') || fieldsAt(fieldsOf([entry]), LAST_APPLIED) !== undefined);

/** The fields of whoever applied an object before Umbra adopts it. */
export function inheritedFields(live: KubeObject): FieldSet {
  const applied = fieldsOf(entriesOf(live).filter((entry) => isApplier(entry) && entry.apiVersion === live.apiVersion));
  // A Secret that was applied with `stringData` is owned under that name, and stored as `data`.
  const { 'f:stringData': stringData, ...rest } = applied ?? {};
  const stored = stringData && live.kind === 'Secret' ? fieldUnion({ 'f:data': stringData }, rest) : applied;
  const annotated = live.metadata.annotations?.[ANNOTATION.lastApplied] !== undefined;
  return NEVER_INHERITED.reduce(without, annotated ? fieldUnion(stored, onlyField(LAST_APPLIED)) : stored);
}

/** Whether an apply that leaves out a field of Umbra's might fail to drop it, since another entry has it too. */
export function isShared(live: KubeObject): boolean {
  const entries = entriesOf(live);
  const applied = fieldsOf(entries.filter(isApplyEntry));
  return entries.some(
    (entry) => entry.manager === MANAGER.update || (isRival(entry) && fieldIntersection(applied, fieldsOf([entry]))),
  );
}

export type Takeover = {
  inherited: FieldSet;
  /** Places, as steps of a field tree, that are taken whole from anyone, and those that are not inherited. */
  excluded: string[][];
  ceded: string[][];
};

/**
 * New `managedFields`, in which Umbra's apply alone has its own fields and those that it takes over. The next apply
 * then drops what it leaves out, in one write, as kubectl would. Nothing, if they are so already.
 */
export function takeOver(live: KubeObject, { inherited, excluded, ceded }: Takeover): ManagedFieldsEntry[] | undefined {
  const entries = entriesOf(live);
  const applied = entries.find(isApplyEntry);
  // Field sets of two versions cannot be compared. The next apply brings Umbra's entry to the live object's.
  if (applied && applied.apiVersion !== live.apiVersion) return undefined;
  const taken = excluded.map(onlyField).reduce<FieldSet>(fieldUnion, ceded.reduce(without, inherited));
  const mine = fieldUnion(fieldsOf(entries.filter(isOwnEntry)), taken);
  if (!mine) return undefined;
  const others = entries
    .filter((entry) => !isOwnEntry(entry))
    .flatMap((entry) => {
      if (!isRival(entry) || entry.apiVersion !== live.apiVersion) return [entry];
      const fieldsV1 = excluded.reduce(without, fieldDifference(fieldsOf([entry]), mine));
      return fieldsV1 ? [{ ...entry, fieldsV1 }] : [];
    });
  const blank = { manager: FIELD_MANAGER, operation: 'Apply', apiVersion: live.apiVersion, fieldsType: 'FieldsV1' };
  const next = [{ ...(applied ?? blank), fieldsV1: mine }, ...others];
  const isSame = next.length === entries.length && next.every((entry) => entries.some((old) => jsonEqual(old, entry)));
  return isSame ? undefined : next;
}
