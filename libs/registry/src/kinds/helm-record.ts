// Helm writes the record of a release before its objects, so that is where the hub learns what belongs to one.
import {
  describeKey,
  HELM,
  helmDocuments,
  keyOf,
  listSome,
  parseKey,
  readHelmRecord,
  releaseRecordedBy,
  type HelmRecord,
  type ObjectKey,
} from '@umbra/api';
import { collectionOf, type Admission, type ObjectRecord, type Write } from '@umbra/apiserver';
import {
  HELM_RECORD_KINDS,
  helmRecordsOf,
  inScope,
  KIND,
  membersOf,
  scopesOf,
  type DeliveryIndex,
  type HelmRecordNotes,
} from '@umbra/delivery';
import { groupKindOf, objectsIn, parseYaml, type KubeObject } from '@umbra/kube';

/** Helm creates the definitions of a chart, waits up to a minute for them, and then writes the record. */
const DEFINITIONS_COME_WITHIN_MS = 120_000;
/** A top-level block that says nothing of which object this is. Such blocks are most of a manifest's megabytes. */
const CONTENT = /^(spec|data|binaryData|stringData|rules|webhooks):/;

/** The objects of a manifest, with little more than their metadata. */
function headsIn(manifest: string): KubeObject[] {
  return helmDocuments(manifest).flatMap((document) => {
    const head = document.split(/^(?=[a-zA-Z])/m).filter((block) => !CONTENT.test(block) || block.includes(' &'));
    return objectsIn(parseYaml(head.join('')));
  });
}

function objectsOf(index: DeliveryIndex, { manifest = '', hooks, chart }: HelmRecord, home: string): KubeObject[] {
  const definitions = (chart?.files ?? []).filter(({ name }) => /^crds\/.*\.(ya?ml|json)$/.test(name));
  const manifests = [
    manifest,
    ...(hooks ?? []).map((hook) => hook.manifest),
    ...definitions.map(({ data = '' }) => Buffer.from(data, 'base64').toString()),
  ];
  return manifests.flatMap(headsIn).map((object) => {
    const isNamespaced = index.kinds.byGroupKind(groupKindOf(object))?.namespaced !== false;
    return {
      ...object,
      metadata: { ...object.metadata, namespace: isNamespaced ? object.metadata.namespace || home : undefined },
    };
  });
}

/** A record leaves out subcharts, so their definitions are told by who made them and when, and by no other release having them. */
function definitionsOfSubcharts({ stored }: DeliveryIndex, { user }: Write): KubeObject[] {
  const recordsOf = (groupKind: string): ObjectRecord[] =>
    Array.from(stored.list<ObjectRecord>(collectionOf(groupKind)), ({ value }) => value);
  const recent = recordsOf(KIND.definition).filter(
    ({ creator, changedAt, object: { metadata } }) =>
      creator.name === user.name &&
      Date.now() < changedAt + DEFINITIONS_COME_WITHIN_MS &&
      metadata.managedFields?.some(({ manager }) => manager === 'helm') &&
      metadata.annotations?.[HELM.releaseName] === undefined,
  );
  if (recent.length === 0) return [];
  const taken = new Set(
    HELM_RECORD_KINDS.flatMap(recordsOf).flatMap(({ notes }) => (notes as HelmRecordNotes | undefined)?.members ?? []),
  );
  return recent.map(({ object }) => object).filter((object) => !taken.has(keyOf(object)));
}

function warnOfUnsent(index: DeliveryIndex, write: Write, release: string, objects: readonly KubeObject[]): void {
  const { namespace } = write.object.metadata;
  const scopes = [...index.sources()].flatMap(({ subscription, access }) =>
    access ? [] : scopesOf(subscription, index.kinds),
  );
  if (scopes.some((scope) => scope.helmRelease === release && scope.namespace === namespace)) return;
  const feeds = scopes.filter(({ helmRelease }) => helmRelease === undefined);
  const unsent = objects.filter((object) => !feeds.some((scope) => inScope(scope, object))).map(keyOf);
  if (unsent.length > 0)
    write.warn(
      `no Subscription sends ${listSome(unsent.map(describeKey), 3)} to any cluster, and hooks and --wait need one; ` +
        `run: kubectl umbra subscribe ${release} --release ${release} --namespace ${namespace} --all-clusters`,
    );
}

/** Notes what a new record of Helm's names, and warns if some of that would go nowhere. Any other object passes. */
export function admitHelmRecord(index: DeliveryIndex, write: Write): Admission | undefined {
  const release = releaseRecordedBy(write.object);
  if (release === undefined) return undefined;
  const { namespace = '' } = write.object.metadata;
  let objects: KubeObject[];
  try {
    const record = readHelmRecord(write.object);
    objects = objectsOf(index, record, namespace);
    if (record.chart?.metadata?.dependencies?.length) objects.push(...definitionsOfSubcharts(index, write));
  } catch {
    // The parser's message could quote a Secret.
    write.warn(
      `the hub cannot read this record of the Helm release ${release}, so no helmRelease feed has its objects`,
    );
    return undefined;
  }
  warnOfUnsent(index, write, release, objects);
  // Helm installs definitions once, and prunes its old records.
  const definitions = [...membersOf(helmRecordsOf(index, namespace, release))].filter(
    (key) => parseKey(key).groupKind === KIND.definition,
  );
  const members: ObjectKey[] = [...new Set([...objects.map(keyOf), ...definitions])];
  return { notes: { members } satisfies HelmRecordNotes };
}
