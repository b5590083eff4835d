import { FIELD_MANAGER } from '@umbra/api';
import {
  fieldDifference,
  fieldIntersection,
  fieldUnion,
  jsonEqual,
  type FieldSet,
  type KubeObject,
  type ManagedFieldsEntry,
} from '@umbra/kube';
import type { Inheritance } from './inheritance.js';
import {
  entriesOf,
  fieldsOf,
  isApplyEntry,
  isOwnEntry,
  isRival,
  MANAGER,
  onlyField,
  without,
} from './managed-fields.js';

/** Whether an apply that leaves out a field of Umbra's might fail to drop it, since another entry has it too. */
export function isShared(live: KubeObject): boolean {
  const entries = entriesOf(live);
  const applied = fieldsOf(entries.filter(isApplyEntry));
  return entries.some(
    (entry) => entry.manager === MANAGER.update || (isRival(entry) && fieldIntersection(applied, fieldsOf([entry]))),
  );
}

export type Takeover = {
  inheritance: Inheritance | undefined;
  /** Places, as steps of a field tree, that are taken whole from anyone, and those that are not inherited. */
  excluded: string[][];
  ceded: string[][];
};

/**
 * New `managedFields`, in which Umbra's apply alone has its own fields and those that it takes over. The next apply
 * then drops what it leaves out, in one write, as kubectl would. Nothing, if they are so already.
 */
export function takeOver(
  live: KubeObject,
  { inheritance, excluded, ceded }: Takeover,
): ManagedFieldsEntry[] | undefined {
  const entries = entriesOf(live);
  const applied = entries.find(isApplyEntry);
  // Field sets of two versions cannot be compared. The next apply brings Umbra's entry to the live object's.
  if (applied && applied.apiVersion !== live.apiVersion) return undefined;
  const taken = excluded.map(onlyField).reduce<FieldSet>(fieldUnion, ceded.reduce(without, inheritance?.authored));
  const mine = fieldUnion(fieldsOf(entries.filter(isOwnEntry)), taken);
  if (!mine) return undefined;
  const given = fieldUnion(mine, ceded.reduce(without, inheritance?.held));
  const others = entries
    .filter((entry) => !isOwnEntry(entry))
    .flatMap((entry) => {
      if (!isRival(entry) || entry.apiVersion !== live.apiVersion) return [entry];
      const fieldsV1 = excluded.reduce(without, fieldDifference(fieldsOf([entry]), given));
      return fieldsV1 ? [{ ...entry, fieldsV1 }] : [];
    });
  const blank = { manager: FIELD_MANAGER, operation: 'Apply', apiVersion: live.apiVersion, fieldsType: 'FieldsV1' };
  const next = [{ ...(applied ?? blank), fieldsV1: mine }, ...others];
  const isSame = next.length === entries.length && next.every((entry) => entries.some((old) => jsonEqual(old, entry)));
  return isSame ? undefined : next;
}
