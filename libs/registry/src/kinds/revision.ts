import type { HubState } from '@umbra/access';
import { listSome, objectKey, type Revision } from '@umbra/api';
import type { Cached, ObjectRecord, ReadSource, Strategy } from '@umbra/apiserver';
import {
  activeClusters,
  KIND,
  orderedRevision,
  parseRevisionKey,
  PARTS,
  revisionDiff,
  revisionKey,
  REVISIONS,
  storedKey,
  type DeliveryIndex,
  type RevisionHeader,
} from '@umbra/delivery';
import { column, numberAt, textColumn, wide } from '@umbra/interpreter';
import { ageColumn, timestamp, type JsonObject, type KubeObject, type User } from '@umbra/kube';

/** A Revision holds Secrets and their overrides. */
export const ENCRYPTED_REVISIONS = [`${REVISIONS}/`, `${PARTS}/`];

type Stored = Cached<RevisionHeader>;

function find(index: DeliveryIndex, namespace: string, name: string): Stored | undefined {
  const [, subscription = '', number = ''] = /^(.+)\.([1-9]\d*)$/.exec(name) ?? [];
  const owner = index.stored.get<ObjectRecord>(storedKey(objectKey(KIND.subscription, namespace, subscription)));
  return owner && index.stored.get(revisionKey(owner.value.object.metadata.uid ?? '', Number(number)));
}

/** Nothing once its Subscription has gone, since a new one of that name would have Revisions of the same names. */
function show(
  { index, rights }: HubState,
  user: User,
  { key, value: { object }, revision }: Stored,
): KubeObject | undefined {
  const { sourceId, number } = parseRevisionKey(key);
  const source = index.source(sourceId);
  if (!source && index.stored.get(key)) return undefined;
  const promotions = (source?.promotions ?? []).flatMap(({ revision: promoted, by, at, wave, force }) =>
    promoted === number ? { user: by.name, time: timestamp(at), wave, forced: force } : [],
  );
  return {
    ...object,
    metadata: { ...object.metadata, resourceVersion: String(revision) },
    spec: { ...object.spec, changes: object.spec.changes.filter((change) => rights.mayRead(user, change.object)) },
    ...(promotions.length > 0 && { status: { promotions } }),
  };
}

/** Which clusters are at a Revision is no part of it, so it is counted when shown. */
function summary(index: DeliveryIndex, { key }: Stored): JsonObject {
  const { sourceId, number } = parseRevisionKey(key);
  return {
    get clusters() {
      const source = index.source(sourceId);
      const active = activeClusters(index, sourceId);
      const at = active.filter((cluster) => source && orderedRevision(index, source, cluster) === number);
      return `${at.length}/${active.length}`;
    },
  };
}

const distinct = (object: KubeObject, field: 'user' | 'cause'): string =>
  listSome([...new Set((object as Revision).spec.changes.flatMap((change) => change[field] ?? []))]) || '<none>';

export function revisionStrategy(state: () => HubState): Strategy {
  return {
    readOnly: true,
    sources: ({ user, cluster }) => {
      const source: ReadSource<RevisionHeader> = {
        collection: REVISIONS,
        find: (namespace, name) => find(state().index, namespace, name),
        show: (record) => show(state(), user, record),
        summary: (record) => summary(state().index, record),
      };
      return cluster === undefined ? [source] : [];
    },
    findViewed: (namespace, name) => find(state().index, namespace, name),
    views: { diff: ({ key }, { user }) => revisionDiff(state(), parseRevisionKey(key), user) },
    columns: [
      textColumn('Subscription', 'spec.subscription'),
      { ...column('Revision', 'Its number.', (object) => numberAt(object, 'spec.revision')), type: 'integer' },
      column(
        'Clusters',
        'How many of the chosen clusters are ordered to run it.',
        (_object, counted) => counted?.clusters,
      ),
      column('Changes', 'How many templates and overrides changed.', (object) => numberAt(object, 'spec.totalChanges')),
      column('By', 'Who changed them.', (object) => distinct(object, 'user')),
      ageColumn,
      wide(column('Cause', 'What they gave as the cause.', (object) => distinct(object, 'cause'))),
    ],
  };
}
