import { setTimeout as sleep } from 'node:timers/promises';
import { keyOf, reportable, type ObjectKey } from '@umbra/api';
import type { Client, Collection } from '@umbra/client';
import { leadsTo, type Link } from '@umbra/interpreter';
import { messageOf, type KubeObject } from '@umbra/kube';
import type { Logger } from 'pino';
import type { Owners } from './owners.js';

/** One link of one parent, and what it has led to. */
export type Query = {
  link: Link;
  parentUid: string;
  found: Set<ObjectKey>;
  onFound(key: ObjectKey, object: KubeObject | undefined): void;
};

const MIN_GAP_MS = 20;
const RETRY_MS = 5000;

/**
 * Streams one kind in one namespace past the queries that ask about it, and keeps nothing. A new query needs the
 * whole list again, so lists are spaced out in proportion to how long they take.
 */
export class Scan {
  readonly #queries = new Set<Query>();
  #run = new AbortController();
  #listed = false;
  #stale = false;
  #stopped = false;
  #lastRuleError: string | undefined;

  constructor(
    readonly collection: Collection,
    readonly agent: { cluster: Client; owners: Owners; log: Logger },
  ) {
    void this.#loop();
  }

  /** Whether every query has been answered. */
  get isCurrent(): boolean {
    return this.#listed && !this.#stale;
  }

  get isEmpty(): boolean {
    return this.#queries.size === 0;
  }

  add(query: Query): void {
    this.#queries.add(query);
    this.#stale = true;
    if (this.#listed) this.#run.abort();
  }

  delete(query: Query): void {
    this.#queries.delete(query);
  }

  stop(): void {
    this.#stopped = true;
    this.#run.abort();
  }

  async #loop(): Promise<void> {
    let complaint: string | undefined;
    for (let gapMs = MIN_GAP_MS; await sleep(gapMs, true, { ref: false }), !this.#stopped;) {
      try {
        gapMs = Math.max(MIN_GAP_MS, 2 * (await this.#follow()));
      } catch (error) {
        if (complaint !== (complaint = messageOf(error)) && !this.#stopped)
          this.agent.log.warn({ kind: this.collection.kind, reason: complaint }, 'cannot look for bound resources');
        gapMs = RETRY_MS;
      }
    }
  }

  /** Runs until a list is needed again, and gives how long the last took. */
  async #follow(): Promise<number> {
    this.#run = new AbortController();
    let [listStarted, listMs] = [0, 0];
    let unconfirmed = new Map<Query, Set<ObjectKey>>();
    for await (const event of this.agent.cluster.watch(this.collection, { signal: this.#run.signal })) {
      if (event.type === 'RESYNC') {
        [this.#listed, this.#stale, listStarted] = [false, false, performance.now()];
        unconfirmed = new Map([...this.#queries].map((query) => [query, new Set(query.found)]));
      } else if (event.type === 'SYNCED') {
        for (const [query, keys] of unconfirmed)
          for (const key of keys) if (this.#queries.has(query)) this.#settle(query, key, undefined);
        unconfirmed.clear();
        [this.#listed, listMs] = [true, performance.now() - listStarted];
        if (this.#stale) break;
      } else {
        const key = keyOf(event.object);
        const candidate = event.type === 'DELETED' ? undefined : reportable(event.object);
        let ancestors: Set<string> | undefined;
        for (const query of [...this.#queries]) {
          const { link, parentUid } = query;
          const bound =
            candidate &&
            (link.by === 'owner'
              ? (ancestors ??= await this.agent.owners.ancestorsOf(candidate)).has(parentUid)
              : this.#tests(link, candidate));
          unconfirmed.get(query)?.delete(key);
          if (this.#queries.has(query)) this.#settle(query, key, bound ? candidate : undefined);
        }
      }
    }
    return listMs;
  }

  #tests(link: Exclude<Link, { by: 'owner' }>, candidate: KubeObject): boolean {
    try {
      return leadsTo(link, candidate);
    } catch (error) {
      // A rule that fails on one candidate often fails on thousands, in the same way.
      const reason = messageOf(error);
      if (reason !== this.#lastRuleError)
        this.agent.log.warn(
          { candidate: keyOf(candidate), reason },
          'a bound rule failed, so the candidate is skipped',
        );
      this.#lastRuleError = reason;
      return false;
    }
  }

  #settle(query: Query, key: ObjectKey, object: KubeObject | undefined): void {
    if (object) query.found.add(key);
    if (object || query.found.delete(key)) query.onFound(key, object);
  }
}
