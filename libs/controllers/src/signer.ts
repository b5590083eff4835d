import { X509Certificate } from 'node:crypto';
import {
  agentSubject,
  HUB_USER,
  joinConflict,
  readRequest,
  type Authority,
  type Join,
  type RequestNotes,
  type Subject,
} from '@umbra/access';
import { ANNOTATION, UMBRA_API, type Cluster } from '@umbra/api';
import { collectionOf, type ObjectRecord, type Objects, type WatchCache } from '@umbra/apiserver';
import { KIND, type DeliveryIndex } from '@umbra/delivery';
import { holds, numberAt } from '@umbra/interpreter';
import { arrayOrEmpty, timestamp, type JsonObject, type KubeObject } from '@umbra/kube';
import { WorkQueue } from '@umbra/runtime';
import type { Logger } from 'pino';
import { forgetReports } from './cluster-records.js';
import type { Term } from './term.js';
import { ensureNamespace } from './namespaces.js';

const DAY_SECONDS = 86_400;

export type SignerOptions = {
  cache: WatchCache;
  objects: Objects;
  index: DeliveryIndex;
  authority: () => Authority;
  agentCertLifetimeMs: number;
  log: Logger;
};

/** Makes the Cluster, or hands an existing one to the new key, which voids every earlier certificate. */
async function enrol(
  { cache, index, objects }: SignerOptions,
  { name, clusterId, key, labels }: Join,
): Promise<string> {
  const existing = index.clusters.find(name);
  const withKey = (cluster: KubeObject): KubeObject => ({
    ...cluster,
    metadata: {
      ...cluster.metadata,
      labels: { ...cluster.metadata.labels, ...labels },
      annotations: { ...cluster.metadata.annotations, [ANNOTATION.joinKey]: key },
    },
    spec: { ...(cluster as Cluster).spec, clusterId },
  });
  // Before the edit, in case the hub stops in between, and after it, for what the earlier agent sent meanwhile.
  const replaced = existing?.id === clusterId ? undefined : existing?.uid;
  if (replaced) await forgetReports(cache, replaced);
  const cluster = (await (existing
    ? objects.edit(existing.record.key, HUB_USER, withKey)
    : objects.create(withKey({ apiVersion: UMBRA_API, kind: 'Cluster', metadata: { name } }), HUB_USER))) as Cluster;
  if (replaced) await forgetReports(cache, replaced);
  await ensureNamespace(objects, cluster.spec.namespace ?? '');
  return cluster.metadata.uid ?? '';
}

async function sign(options: SignerOptions, key: string): Promise<void> {
  const { cache, objects, index, authority, agentCertLifetimeMs } = options;
  const record = cache.get<ObjectRecord>(key)?.value;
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
    objects.observe(key, record.object.metadata.uid ?? '', (observed) => ({
      status: { ...observed?.status, ...change },
    }));

  const { join, renewal } = record.notes as RequestNotes;
  const message = join && joinConflict(index.clusters, join);
  if (message) {
    const failure = { type: 'Failed', status: 'True', reason: 'Conflict', message, lastUpdateTime: timestamp() };
    return note({ conditions: [...arrayOrEmpty(state.status?.conditions), failure] });
  }
  const { publicKey, subject: asked } = await readRequest(record.object);
  const agent = join ? { clusterUid: await enrol(options, join), joinKey: join.key } : renewal;
  const subject: Subject = agent ? agentSubject(agent.clusterUid, agent.joinKey) : asked;
  const askedSeconds = Math.min(365 * DAY_SECONDS, numberAt(record.object, 'spec.expirationSeconds', DAY_SECONDS));
  const certificate = await authority().sign(publicKey, {
    subject,
    lifetimeMs: agent ? agentCertLifetimeMs : askedSeconds * 1000,
  });
  const cluster = agent && index.clusters.get(agent.clusterUid);
  if (cluster) {
    const certificateExpiresAt = timestamp(Date.parse(new X509Certificate(certificate).validTo));
    await objects.observe(cluster.record.key, cluster.uid, (observed) => ({
      status: { ...observed?.status, certificateExpiresAt },
    }));
  }
  await note({ certificate: Buffer.from(certificate).toString('base64') });
  if (renewal) await dropEarlierRenewals(cache, key, record);
}

/** An agent keeps one request on the hub, however often it renews. */
async function dropEarlierRenewals(
  cache: WatchCache,
  key: string,
  { creator, changedAt }: ObjectRecord,
): Promise<void> {
  const earlier = [...cache.list<ObjectRecord>(collectionOf(KIND.signingRequest))].filter(
    (other) => other.key !== key && other.value.creator.name === creator.name && other.value.changedAt <= changedAt,
  );
  for (const other of earlier) await cache.update(other.key, () => null);
}

/** The leader's loop that signs approved requests. It takes one at a time, so no two clusters get one name or ID. */
export function runSigner(options: SignerOptions, term: Term): WorkQueue<string> {
  const { cache, log } = options;
  const requests = collectionOf(KIND.signingRequest);
  const queue = new WorkQueue<string>({
    work: (key) => {
      term.assertLeading();
      return sign(options, key);
    },
    onError: (err, request) => log.warn({ err, request }, 'cannot sign a request'),
    concurrency: 1,
    signal: term.signal,
  });
  cache.onChange(({ collection, key }) => collection === requests && queue.add(key), term.signal);
  for (const { key } of cache.list(requests)) queue.add(key);
  return queue;
}
