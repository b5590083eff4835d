import type { SessionInfo } from '@umbra/api';
import { ObjectClient, segment, withQuery, type Wire, type WireLine } from '@umbra/client/portable';
import { errorOf, requestJson, requestText } from './http.js';
import { Mirror, type Source, type Watched } from './mirror.js';
import { Observable } from './observable.js';
import { StreamSocket } from './stream-socket.js';

/** A watch outlives its last reader for a moment, so that the next view, or Back, finds it filled. */
const LINGER_MS = 10_000;

export const clusterPath = (cluster: string, via: 'proxy' | 'shadow' = 'proxy'): string =>
  `/clusters/${segment(cluster, 'cluster')}/${via}`;

/** One session's way to the hub: its clients, and the watches that its views share. */
export class Connection {
  readonly streams: StreamSocket;
  readonly hub: ObjectClient;
  /** How many watches of the hub have broken, and not yet listed again. */
  readonly behind = new Observable(0);
  readonly #closing = new AbortController();
  readonly #clients = new Map<string, ObjectClient>();
  readonly #mirrors = new Map<string, { mirror: Mirror; readers: number; stop: AbortController; timer?: number }>();

  constructor(
    readonly info: SessionInfo,
    onSignedOut: (reason: string) => void,
  ) {
    this.streams = new StreamSocket(this.#closing.signal, onSignedOut);
    this.hub = this.clientOf({});
  }

  close(): void {
    this.#closing.abort();
  }

  /** The hub's client or, with `cluster`, that of its live API or of its reports. */
  clientOf({ cluster, via }: Source): ObjectClient {
    const prefix = cluster === undefined ? '' : clusterPath(cluster, via);
    const client = this.#clients.get(prefix) ?? new ObjectClient(this.#wireUnder(prefix));
    this.#clients.set(prefix, client);
    return client;
  }

  /** Starts the watch unless it runs already. Call `release` when done with it. */
  watch(watched: Watched): { mirror: Mirror; release(): void } {
    const key = JSON.stringify(watched);
    const entry = this.#mirrors.get(key) ?? this.#start(watched);
    this.#mirrors.set(key, entry);
    entry.readers++;
    clearTimeout(entry.timer);
    const stop = (): void => {
      entry.stop.abort();
      this.#mirrors.delete(key);
      this.#countBehind();
    };
    const release = (): void => {
      if (--entry.readers === 0) entry.timer = window.setTimeout(stop, LINGER_MS);
    };
    return { mirror: entry.mirror, release };
  }

  /** What a running watch has now. */
  peek(watched: Watched): Mirror | undefined {
    return this.#mirrors.get(JSON.stringify(watched))?.mirror;
  }

  #start(watched: Watched): { mirror: Mirror; readers: number; stop: AbortController; timer?: number } {
    const stop = new AbortController();
    const signal = AbortSignal.any([stop.signal, this.#closing.signal]);
    const mirror = new Mirror(watched, (source) => this.clientOf(source), signal);
    mirror.view.subscribe(() => this.#countBehind());
    return { mirror, readers: 0, stop };
  }

  #countBehind(): void {
    const failures = [...this.#mirrors.values()].flatMap(({ mirror }) => mirror.view.get().failures);
    this.behind.set(failures.filter(({ source, isRefusal }) => source.cluster === undefined && !isRefusal).length);
  }

  #wireUnder(prefix: string): Wire {
    const { streams } = this;
    const { signal: closing } = this.#closing;
    return {
      namespace: this.info.namespace,
      get closed() {
        return closing.aborted;
      },
      text: (options) => requestText({ ...options, path: prefix + options.path }),
      json: (options) => requestJson({ ...options, path: prefix + options.path }),
      async *events({ path, query, signal, timeoutMs }) {
        const limits = [signal ?? [], timeoutMs ? AbortSignal.timeout(timeoutMs) : []].flat();
        for await (const lines of streams.lines(withQuery(prefix + path, query), AbortSignal.any(limits)))
          for (const line of lines.filter(Boolean)) {
            const event = JSON.parse(line) as WireLine;
            if (event.type === 'ERROR') throw errorOf(event.object);
            yield event;
          }
      },
    };
  }
}
