import { isProxyResponse, type ProxyRequest, type ProxyResponse } from '@umbra/api';
import type { DeliveryState, IndexedCluster } from '@umbra/delivery';
import { messageOf, StatusError, timestamp, unavailable } from '@umbra/kube';
import { sleep } from '@umbra/runtime';
import type { TunnelStream } from '@umbra/tunnel';
import type { Peers } from '../replicas/peers.js';
import type { Presence } from '../replicas/presence.js';

export type Fetched = ProxyResponse & { body: Buffer };

const MAX_FETCHED_BYTES = 32 * 1024 * 1024;

/** Longer than an agent's longest pause between two dials, unless its fleet is large. */
const RETURN = { withinMs: 8000, lookEveryMs: 100 };

/** Carries authorised requests to agents. */
export class Upstream {
  constructor(
    readonly peers: Peers,
    readonly presence: Presence,
    readonly state: () => DeliveryState,
  ) {}

  /**
   * A cluster stays Ready while its agent finds a restarted hub or moves to another replica, so a request waits for that.
   * Nothing is sent once `isCancelled` says that the caller has gone.
   */
  async open(cluster: IndexedCluster, request: ProxyRequest, isCancelled: () => boolean): Promise<TunnelStream> {
    const deadline = performance.now() + RETURN.withinMs;
    do {
      const stream = await this.peers.open(cluster.uid, request);
      if (stream) return stream;
      if (!this.#isReady(cluster)) break;
      await sleep(RETURN.lookEveryMs);
    } while (performance.now() < deadline && !isCancelled());
    const heardAt = this.presence.lastHeardAt(cluster.uid);
    const since = cluster.status.lastContact ?? (heardAt === undefined ? undefined : timestamp(heardAt));
    throw unavailable(
      `the cluster ${cluster.name} ${since ? `has been offline since ${since}` : 'has not connected yet'}`,
    );
  }

  async headOf(cluster: IndexedCluster, stream: TunnelStream): Promise<ProxyResponse> {
    const head = await stream.response.catch((error: unknown) => {
      throw unavailable(`the cluster ${cluster.name} did not answer: ${messageOf(error)}`);
    });
    if (isProxyResponse(head)) return head;
    stream.destroy();
    throw new StatusError(502, 'BadGateway', `the cluster ${cluster.name} sent a malformed response`);
  }

  /** A whole exchange, for replies that the hub itself must read. */
  async fetch(
    cluster: IndexedCluster,
    request: Omit<ProxyRequest, 'hasBody'>,
    { body, signal }: { body?: Buffer; signal: AbortSignal },
  ): Promise<Fetched> {
    const stream = await this.open(cluster, { ...request, hasBody: body !== undefined }, () => signal.aborted);
    const abort = (): void => void stream.destroy(new Error('it took too long'));
    signal.addEventListener('abort', abort);
    try {
      stream.end(body);
      const head = await this.headOf(cluster, stream);
      const chunks: Buffer[] = [];
      let bytes = 0;
      for await (const chunk of stream as AsyncIterable<Buffer>) {
        if ((bytes += chunk.length) > MAX_FETCHED_BYTES)
          throw new StatusError(413, 'RequestEntityTooLarge', 'its reply is over the limit of 32 MiB');
        chunks.push(chunk);
      }
      return { ...head, body: Buffer.concat(chunks) };
    } finally {
      signal.removeEventListener('abort', abort);
    }
  }

  #isReady({ uid }: IndexedCluster): boolean {
    const current = this.state().index.clusters.get(uid);
    return current !== undefined && current.downSince === undefined;
  }
}
