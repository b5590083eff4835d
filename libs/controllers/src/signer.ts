import { agentSubject, HUB_USER, type Subject } from '@umbra/access';
import { ANNOTATION, UMBRA_API, type Cluster } from '@umbra/api';
import { collectionOf, type ObjectRecord } from '@umbra/apiserver';
import { holds, numberAt } from '@umbra/interpreter';
import { arrayOrEmpty, timestamp, type JsonObject, type KubeObject } from '@umbra/kube';
import type { Fleet, Term } from '../../fleet/src/context.js';
import type { LeaderOptions } from './leader.js';
import { ensureNamespace } from './namespaces.js';
import { KIND } from '../../delivery/src/schema.js';
import { WorkQueue } from '../../runtime/src/work-queue.js';
import { joinConflict, readRequest, type Join, type RequestNotes } from '../../registry/src/kinds/signing-request.js';

const DAY_SECONDS = 86_400;

/** Makes the Cluster, or hands an existing one to the new key, which voids every earlier certificate. */
async function enrol(fleet: Fleet, { name, clusterId, key, labels }: Join): Promise<string> {
  const existing = fleet.index.clusters.find(name);
  const withKey = (cluster: KubeObject): KubeObject => ({
    ...cluster,
    metadata: {
      ...cluster.metadata,
      labels: { ...cluster.metadata.labels, ...labels },
      annotations: { ...cluster.metadata.annotations, [ANNOTATION.joinKey]: key },
    },
    spec: { ...(cluster as Cluster).spec, clusterId },
  });
  const cluster = (await (existing
    ? fleet.objects.edit(existing.record.key, HUB_USER, withKey)
    : fleet.objects.create(
        withKey({ apiVersion: UMBRA_API, kind: 'Cluster', metadata: { name } }),
        HUB_USER,
      ))) as Cluster;
  await ensureNamespace(fleet.objects, cluster.spec.namespace ?? '');
  return cluster.metadata.uid ?? '';
}

async function sign(fleet: Fleet, key: string, { authority, agentCertLifetimeMs }: LeaderOptions): Promise<void> {
  const record = fleet.cache.get<ObjectRecord>(key)?.value;
  const state = { status: record?.observed?.status };
  if (
    !record ||
    state.status?.certificate ||
    !holds(state, 'Approved') ||
    holds(state, 'Denied') ||
    holds(state, 'Failed')
  )
    return;
  const note = (change: JsonObject): Promise<void> =>
    fleet.objects.observe(key, record.object.metadata.uid ?? '', (observed) => ({
      status: { ...observed?.status, ...change },
    }));

  const { join, renewal } = record.notes as RequestNotes;
  const message = join && joinConflict(fleet.index, join);
  if (message) {
    const failure = { type: 'Failed', status: 'True', reason: 'Conflict', message, lastUpdateTime: timestamp() };
    return note({ conditions: [...arrayOrEmpty(state.status?.conditions), failure] });
  }
  const { publicKey, subject: asked } = await readRequest(record.object);
  let subject: Subject = asked;
  if (join) subject = agentSubject(await enrol(fleet, join), join.key);
  else if (renewal) subject = agentSubject(renewal.clusterUid, renewal.joinKey);
  const askedSeconds = Math.min(365 * DAY_SECONDS, numberAt(record.object, 'spec.expirationSeconds', DAY_SECONDS));
  const certificate = await authority.sign(publicKey, {
    subject,
    lifetimeMs: (join ?? renewal) ? agentCertLifetimeMs : askedSeconds * 1000,
  });
  await note({ certificate: Buffer.from(certificate).toString('base64') });
  if (renewal) await dropEarlierRenewals(fleet, key, record);
}

/** An agent keeps one request on the hub, however often it renews. */
async function dropEarlierRenewals({ cache }: Fleet, key: string, { creator, changedAt }: ObjectRecord): Promise<void> {
  const earlier = [...cache.list<ObjectRecord>(collectionOf(KIND.signingRequest))].filter(
    (other) => other.key !== key && other.value.creator.name === creator.name && other.value.changedAt <= changedAt,
  );
  for (const other of earlier) await cache.update(other.key, () => null);
}

/** The leader's loop that signs approved requests. It takes one at a time, so no two clusters get one name or ID. */
export function runSigner(fleet: Fleet, term: Term, options: LeaderOptions): void {
  const requests = collectionOf(KIND.signingRequest);
  const queue = new WorkQueue<string>({
    work: (key) => {
      term.assertLeading();
      return sign(fleet, key, options);
    },
    onError: (err, request) => fleet.log.warn({ err, request }, 'cannot sign a request'),
    concurrency: 1,
    signal: term.signal,
  });
  fleet.metrics.queue('signer', () => queue.depth);
  term.signal.addEventListener(
    'abort',
    fleet.cache.onChange(({ collection, key }) => collection === requests && queue.add(key)),
  );
  for (const { key } of fleet.cache.list(requests)) queue.add(key);
}
