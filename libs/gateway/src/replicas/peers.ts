import { once } from 'node:events';
import { pipeline } from 'node:stream';
import type { KeyPairPem } from '@umbra/access';
import { PATH, type ProxyRequest } from '@umbra/api';
import { MAX_PACKET_BYTES, Tunnel, type TunnelStream } from '@umbra/tunnel';
import { WebSocket } from 'ws';
import type { Presence } from './presence.js';

/** The name in the certificate that replicas show each other, whatever their addresses. */
export const PEER_HOST = 'peer.umbra.internal';

const KEEP_ALIVE_MS = 2000;
const CONNECT_TIMEOUT_MS = 3000;

export type PeerCredentials = () => KeyPairPem & { ca: string };

/** Finds the way to an agent: its own tunnel, or one over mutual TLS to the replica that holds it. */
export class Peers {
  readonly #presence: Presence;
  readonly #credentials: PeerCredentials;
  readonly #tunnels = new Map<string, Promise<Tunnel>>();

  constructor(presence: Presence, credentials: PeerCredentials) {
    this.#presence = presence;
    this.#credentials = credentials;
  }

  /** Gives nothing if no replica has the agent. */
  async open(clusterUid: string, request: ProxyRequest): Promise<TunnelStream | undefined> {
    const local = this.#presence.tunnels.get(clusterUid);
    if (local) return local.open(request);
    for (const url of this.#presence.peerUrls(clusterUid)) {
      const tunnel = await this.#tunnelTo(url).catch(() => undefined);
      if (tunnel) return tunnel.open({ clusterUid, request });
    }
    return undefined;
  }

  /** Serves a replica that has dialled this one. It has already authorised what it passes on. */
  accept(socket: WebSocket): Tunnel {
    return new Tunnel(socket, {
      side: 'agent',
      keepAliveMs: KEEP_ALIVE_MS,
      onMessage: () => undefined,
      onStream: (stream) => this.#relay(stream),
    });
  }

  close(): void {
    for (const pending of this.#tunnels.values())
      pending.then(
        (tunnel) => tunnel.close('the hub is stopping'),
        () => undefined,
      );
  }

  #relay(incoming: TunnelStream): void {
    const { clusterUid, request } = incoming.header as { clusterUid: string; request: ProxyRequest };
    const outgoing = this.#presence.tunnels.get(clusterUid)?.open(request);
    if (!outgoing) return void incoming.destroy(new Error('its agent has just disconnected'));
    incoming.pipe(outgoing);
    incoming.on('error', (error) => outgoing.destroy(error));
    outgoing.response.then(
      (head) => {
        if (!incoming.destroyed) incoming.respond(head);
        pipeline(outgoing, incoming, () => undefined);
      },
      (error: Error) => incoming.destroy(error),
    );
  }

  #tunnelTo(url: string): Promise<Tunnel> {
    let pending = this.#tunnels.get(url);
    if (!pending) {
      pending = this.#dial(url);
      this.#tunnels.set(url, pending);
      const forget = (): boolean => this.#tunnels.delete(url);
      pending.then((tunnel) => tunnel.closed).then(forget, forget);
    }
    return pending;
  }

  async #dial(url: string): Promise<Tunnel> {
    const options = {
      ...this.#credentials(),
      servername: PEER_HOST,
      maxPayload: MAX_PACKET_BYTES,
      perMessageDeflate: false,
      handshakeTimeout: CONNECT_TIMEOUT_MS,
    };
    const socket = new WebSocket(new URL(PATH.peer, url), options);
    await once(socket, 'open');
    return new Tunnel(socket, { side: 'hub', keepAliveMs: KEEP_ALIVE_MS, onMessage: () => undefined });
  }
}
