import type { KubeObject, Status } from '@umbra/kube';
import type { Query, RequestOptions } from './types.js';

export type WireEvent = { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: KubeObject };

/** One line of a watch. */
export type WireLine = WireEvent | { type: 'ERROR'; object: Status };

/** What carries an `ObjectClient`'s calls: Node's HTTP, or a browser's. A refusal is thrown as a `StatusError`. */
export interface Wire {
  readonly namespace: string | undefined;
  /** Whether it has been closed for good, which ends its watches. */
  readonly closed: boolean;
  text(options: RequestOptions): Promise<string>;
  json<T>(options: RequestOptions): Promise<T>;
  /** The events of one watch request. It throws an `ERROR` event. */
  events(options: RequestOptions): AsyncIterable<WireEvent>;
  /** Told of a signal that many calls may listen to at once. */
  share?(signal: AbortSignal): void;
}

export function withQuery(path: string, query: Query = {}): string {
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value !== undefined) search.append(name, String(value));
  }
  return search.size === 0 ? path : `${path}${path.includes('?') ? '&' : '?'}${search.toString()}`;
}
