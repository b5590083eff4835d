import { randomInt, randomUUID } from 'node:crypto';
import {
  jsonEqual,
  timestamp,
  type JsonObject,
  type KubeObject,
  type Labels,
  type ObjectMeta,
  type User,
} from '@umbra/kube';
import type { ObjectRecord } from '../record.js';
import type { Admission } from '../strategy.js';
import { changeTime } from './change-time.js';

/** No vowels, so that no word is spelt by chance. */
const NAME_ALPHABET = 'bcdfghjklmnpqrstvwxz2456789';

export function generateName(prefix: string): string {
  return prefix.slice(0, 58) + Array.from({ length: 5 }, () => NAME_ALPHABET[randomInt(NAME_ALPHABET.length)]).join('');
}

function sameContent(a: KubeObject, b: KubeObject): boolean {
  const ignored = { apiVersion: undefined, metadata: undefined };
  return jsonEqual({ ...a, ...ignored }, { ...b, ...ignored });
}

/** Sets the metadata that is the server's, whatever the caller sent. */
export function stamp(object: KubeObject, previous: KubeObject | undefined): KubeObject {
  const { resourceVersion, selfLink, managedFields, ...given } = object.metadata as ObjectMeta & JsonObject;
  const {
    uid = randomUUID(),
    creationTimestamp = timestamp(),
    generation = 0,
    deletionTimestamp,
    deletionGracePeriodSeconds,
  } = previous?.metadata ?? {};
  const metadata = {
    ...given,
    uid,
    generation: previous && sameContent(object, previous) ? generation : generation + 1,
    creationTimestamp,
    deletionTimestamp,
    deletionGracePeriodSeconds,
    managedFields,
  };
  return { ...object, metadata };
}

/** kubectl's note of what it last applied is no part of what was written. */
const authored = (annotations: Labels | undefined): JsonObject => ({
  ...annotations,
  'kubectl.kubernetes.io/last-applied-configuration': undefined,
});

/** The record that an author's write leaves. */
export function nextRecord(
  previous: ObjectRecord | undefined,
  object: KubeObject,
  user: User,
  { notes, status }: Admission,
): ObjectRecord {
  const author = { name: user.name, groups: user.groups };
  const { labels, annotations } = object.metadata;
  const unchanged =
    previous &&
    sameContent(object, previous.object) &&
    jsonEqual(labels, previous.object.metadata.labels) &&
    jsonEqual(authored(annotations), authored(previous.object.metadata.annotations));
  return {
    object,
    creator: previous?.creator ?? author,
    writer: unchanged ? previous.writer : author,
    changedAt: unchanged ? previous.changedAt : changeTime(),
    observed: status ? { ...previous?.observed, status } : previous?.observed,
    notes: notes ?? previous?.notes,
  };
}

export function isSameRecord(a: ObjectRecord, b: ObjectRecord): boolean {
  return jsonEqual(a.object, b.object) && jsonEqual(a.observed, b.observed) && jsonEqual(a.notes, b.notes);
}
