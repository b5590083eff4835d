// Reads `metadata.managedFields` beside the object that it describes. The steps of a field tree name a list's keys, so
// none of this needs a schema.
import { FIELD_MANAGER } from '@umbra/api';
import {
  arrayOrEmpty,
  fieldUnion,
  isJsonObject,
  jsonEqual,
  objectOrEmpty,
  ownField,
  type FieldSet,
  type FieldTree,
  type Json,
  type KubeObject,
  type ManagedFieldsEntry,
} from '@umbra/kube';
import type { Step } from './places.js';

/** The agent's names as a field manager, beside `umbra`, under which it applies. */
export const MANAGER = {
  /** Ordered values that server-side apply cannot write. They are Umbra's like any other. */
  update: `${FIELD_MANAGER}-update`,
  /** What the cluster would have defaulted, had Umbra not added its label. They are left alone like any default. */
  defaults: `${FIELD_MANAGER}-defaults`,
  /** The fields of an adopted object that was handed back. */
  released: `${FIELD_MANAGER}-released`,
};

export const isApplyEntry = ({ manager, operation }: ManagedFieldsEntry): boolean =>
  manager === FIELD_MANAGER && operation === 'Apply';

export const isOwnEntry = (entry: ManagedFieldsEntry): boolean =>
  isApplyEntry(entry) || entry.manager === MANAGER.update;

export const entriesOf = ({ metadata }: KubeObject): ManagedFieldsEntry[] => metadata.managedFields ?? [];

export function fieldsOf(entries: readonly ManagedFieldsEntry[]): FieldSet {
  return entries.reduce<FieldSet>((all, { fieldsV1 }) => fieldUnion(all, fieldsV1 as FieldSet), undefined);
}

/** The tree with only this one path in it. */
export function onlyField(steps: readonly string[]): FieldTree {
  return steps.reduceRight<FieldTree>((below, step) => ({ [step]: below }), {});
}

/** Removes a field together with all that is inside it. */
export function without(tree: FieldSet, steps: readonly string[]): FieldSet {
  const [step = '', ...rest] = steps;
  if (!tree?.[step]) return tree;
  const { [step]: child, ...others } = tree;
  const left = rest.length > 0 ? without(child, rest) : undefined;
  if (left) return { ...others, [step]: left };
  // Owning a map as such would let an apply that leaves the map out drop what nobody owns in it.
  return Object.keys(others).some((other) => other !== '.') ? others : undefined;
}

/** Another manager's entry that may share a field with Umbra's. */
export const isRival = (entry: ManagedFieldsEntry): boolean =>
  !isOwnEntry(entry) && !entry.subresource && entry.manager !== MANAGER.defaults;

const childSteps = (tree: FieldSet): string[] => Object.keys(tree ?? {}).filter((step) => step !== '.');

/** The test for the items that a step of a list's tree names. */
function namedBy(step: string): (item: Json) => boolean {
  if (!/^[kv]:/.test(step)) return () => false;
  const named = JSON.parse(step.slice(2)) as Json;
  if (step.startsWith('v:')) return (item) => jsonEqual(item, named);
  const keys = Object.entries(objectOrEmpty(named));
  return (item) => keys.every(([key, value]) => ownField(objectOrEmpty(item), key) === value);
}

/** The part of a value that `owned` covers. `others` tells a map that was applied empty from one that is owned whole. */
export function ownedPart(value: Json | undefined, owned: FieldSet, others: FieldSet): Json | undefined {
  if (!owned || value === undefined) return undefined;
  const steps = childSteps(owned);
  if (steps.length === 0 && childSteps(others).length === 0) return value;
  if (Array.isArray(value)) {
    const tests = steps.map((step) => ({ step, test: namedBy(step) }));
    return value.flatMap((item) => {
      const step = tests.find(({ test }) => test(item))?.step;
      return step === undefined ? [] : [ownedPart(item, owned[step], others?.[step]) ?? null];
    });
  }
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    steps.map((step) => [step.slice(2), ownedPart(ownField(value, step.slice(2)), owned[step], others?.[step])]),
  );
}

/** The part of a tree that a manifest has values for. A manifest may leave out a key that has a default, such as a protocol. */
export function fieldsIn(manifest: Json | undefined, tree: FieldSet): FieldSet {
  if (!tree || manifest === undefined) return undefined;
  const childOf = (step: string): Json | undefined => {
    if (!step.startsWith('k:'))
      return step.startsWith('f:')
        ? ownField(objectOrEmpty(manifest), step.slice(2))
        : arrayOrEmpty(manifest).find(namedBy(step));
    const keys = objectOrEmpty(JSON.parse(step.slice(2)) as Json);
    return arrayOrEmpty(manifest).find((item) => namedBy(step)({ ...keys, ...objectOrEmpty(item) }));
  };
  const children = childSteps(tree).flatMap((step) => {
    const child = fieldsIn(childOf(step), tree[step]);
    return child ? [[step, child] as const] : [];
  });
  return children.length > 0 && '.' in tree
    ? { '.': {}, ...Object.fromEntries(children) }
    : Object.fromEntries(children);
}

/** The steps of `all` for a place. Nothing, if it lies within a value that is owned whole, or in an item nobody owns. */
export function stepsTo(trail: readonly Step[], all: FieldSet): string[] | undefined {
  const steps: string[] = [];
  let node = all;
  for (const place of trail) {
    const children = childSteps(node);
    if (node && children.length === 0 && steps.length > 0) return undefined;
    const step = typeof place === 'string' ? `f:${place}` : children.find((child) => namedBy(child)(place.item));
    if (step === undefined) return undefined;
    steps.push(step);
    node = node?.[step];
  }
  return steps;
}

export function fieldsAt(tree: FieldSet, steps: readonly string[]): FieldSet {
  return steps.reduce<FieldSet>((node, step) => node?.[step], tree);
}
