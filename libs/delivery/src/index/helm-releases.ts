import { releaseRecordedBy, type ObjectKey } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { storedKey } from '../schema.js';
import type { DeliveryIndex } from './delivery-index.js';

/** What the hub notes when Helm writes one of its records: the objects that this version of the release names. */
export type HelmRecordNotes = { members?: ObjectKey[] };

export const HELM_RECORD_KINDS = ['Secret', 'ConfigMap'];

/** The records that Helm has of a release on the hub, by key. One that an earlier hub stored has no `members`. */
export function helmRecordsOf(
  { templates, stored }: Pick<DeliveryIndex, 'templates' | 'stored'>,
  namespace: string,
  release: string,
): Map<ObjectKey, HelmRecordNotes> {
  const records = new Map<ObjectKey, HelmRecordNotes>();
  for (const key of HELM_RECORD_KINDS.flatMap((kind) => templates.keysIn(namespace, kind))) {
    const record = stored.get<ObjectRecord>(storedKey(key))?.value;
    if (record && releaseRecordedBy(record.object) === release) records.set(key, record.notes ?? {});
  }
  return records;
}

/** All that any version of a release names. What a later version drops stays a member until Helm deletes it. */
export const membersOf = (records: ReadonlyMap<ObjectKey, HelmRecordNotes>): Set<ObjectKey> =>
  new Set([...records.values()].flatMap(({ members = [] }) => members));
