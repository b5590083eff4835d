import type { TLSSocket } from 'node:tls';
import { beginRotation, endRotation, type Authority, type AuthorityRecord, type Gatekeeper } from '@umbra/access';
import { PATH, VERSION, type HubHealth } from '@umbra/api';
import type { WatchCache } from '@umbra/apiserver';
import { AUTHORITY_KEY, LEADER_KEY } from '@umbra/delivery';
import { badRequest, parseRequestInfo, StatusError, unavailable } from '@umbra/kube';
import { sleep } from '@umbra/runtime';
import { StoreRefused, StoreUnavailable, type AwaitReplicas, type KeyRotation, type Store } from '@umbra/store';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Presence } from './replicas/presence.js';
import type { Serving } from './serving.js';

export type AdminRoutes = {
  cache: WatchCache;
  store: Pick<Store, 'shared' | 'get'>;
  /** Absent if the store is not encrypted. */
  keys: KeyRotation | undefined;
  gatekeeper: Gatekeeper;
  presence: Presence;
  serving: Serving;
  authority(): Authority;
  storeError(): string | undefined;
};

/** Longer than it takes to give up on the lease of a replica that has died. */
const REPLICA_PATIENCE_MS = 25_000;

const conflict = (message: string): StatusError => new StatusError(409, 'Conflict', message);

async function health(hub: AdminRoutes): Promise<HubHealth> {
  const { cache, store, keys, presence, serving } = hub;
  const started = performance.now();
  await store.get(LEADER_KEY);
  const readMs = Math.round(performance.now() - started);
  const isRotatingKey = await keys?.isUnfinished();
  const leader = cache.get<{ holder: string }>(LEADER_KEY)?.value.holder;
  return {
    version: VERSION,
    now: Date.now(),
    store: { error: hub.storeError(), readMs },
    hasLeader: !store.shared || (leader !== undefined && presence.isRunning(leader)),
    peers: presence.peers.map(({ url, version, renewedAt }) => ({ url, version, renewedAt })),
    certificates: serving.expiries,
    rotating: [...(isRotatingKey ? ['key' as const] : []), ...(hub.authority().isRotating ? ['ca' as const] : [])],
  };
}

async function rotateKey({ keys, presence }: AdminRoutes, fileName: string | null): Promise<object> {
  if (!fileName) throw badRequest('name the new key file with ?to=');
  if (!keys) throw conflict('the store is not encrypted');
  const awaitReplicas: AwaitReplicas = async (test, complaint) => {
    for (const deadline = performance.now() + REPLICA_PATIENCE_MS; ; await sleep(100)) {
      const behind = presence.peers.find((peer) => !peer.keys || !test(peer.keys));
      if (!behind) return;
      if (performance.now() > deadline) throw conflict(`the replica at ${behind.url} ${complaint}`);
    }
  };
  return { resealed: await keys.rotate(fileName, awaitReplicas) };
}

async function rotateCa(hub: AdminRoutes, phase: string | null, { raw }: FastifyRequest): Promise<object> {
  if (phase !== 'start' && phase !== 'finish') throw badRequest('give ?phase=start or ?phase=finish');
  const certificate = raw.headers.authorization ? undefined : (raw.socket as TLSSocket).getPeerX509Certificate();
  await hub.cache.update<AuthorityRecord>(AUTHORITY_KEY, (current) => {
    const record = current?.value as AuthorityRecord;
    if (phase === 'start') return record.next ? undefined : beginRotation(record);
    if (!record.next) throw conflict('no rotation of the CA is under way');
    if (certificate && !hub.authority().wouldIssue(certificate))
      throw conflict("this would void your own certificate: use a token, or the hub's new admin.kubeconfig");
    return endRotation(record);
  });
  await hub.serving.refresh();
  return {};
}

/** What only administrators may ask of the hub itself. */
export function registerAdminRoutes(app: FastifyInstance, hub: AdminRoutes): void {
  type Handler = (query: URLSearchParams, request: FastifyRequest) => Promise<object>;
  const route = (method: 'GET' | 'POST', url: string, handle: Handler): void =>
    void app.route({
      method,
      url,
      handler: async (request, reply) => {
        await hub.cache.sync();
        const info = parseRequestInfo(request.method, url, new URLSearchParams());
        await hub.gatekeeper.admit(request, reply, { family: 'hub', info });
        return handle(new URLSearchParams(request.url.split('?')[1]), request).catch((error: unknown) => {
          if (error instanceof StoreRefused) throw conflict(error.message);
          throw error instanceof StoreUnavailable ? unavailable(`the store is unavailable: ${error.message}`) : error;
        });
      },
    });
  route('GET', PATH.health, () => health(hub));
  route('POST', PATH.rotateKey, (query) => rotateKey(hub, query.get('to')));
  route('POST', PATH.rotateCa, (query, request) => rotateCa(hub, query.get('phase'), request));
}
