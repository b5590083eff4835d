import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, messageOf } from '@umbra/kube';
import { noStore, type Driver, type DriverOptions } from '../driver.js';
import { ChangeLog } from '../change-log.js';
import { RollbackLatch } from '../rollback-latch.js';
import { StoreRefused, StoreRolledBack, StoreUnavailable, type Change, type Entry } from '../store.js';
import { WriteQueue, type Write } from '../write-queue.js';
import { Host } from './host.js';
import { Log, type Head, type Reading } from './log.js';
import { Pace } from './pace.js';
import { Mirror, type Segment } from './mirror.js';

const CONTENTION_TIMEOUT_MS = 15_000;
const SWEEP_EVERY_BYTES = 4 * 1024 * 1024;
const RETRY_MS = 500;

function asUnavailable(cause: unknown): never {
  if (cause instanceof StoreRolledBack) throw cause;
  throw new StoreUnavailable(`the crd: store: ${messageOf(cause)}`, { cause });
}

/** A store in another Kubernetes cluster: a log of commits there, and the state that it leads to in memory here. */
export class CrdStore implements Driver {
  readonly shared = true;
  readonly reportWritesPerSecond = 1000;
  readonly #host: Host;
  readonly #log: Log;
  readonly #queue: WriteQueue;
  readonly #history = new ChangeLog(0);
  readonly #pace = new Pace();
  readonly #closing = new AbortController();
  readonly #latch = new RollbackLatch();
  /** Ends the current watch on the host. */
  #hostWatch = new AbortController();
  #mirror = new Mirror();
  #head: Head;
  #lastTurn: Promise<unknown> = Promise.resolve();
  #following: Promise<void> | undefined;
  #sweeping = false;
  #sweptAtBytes = 0;

  private constructor(host: Host, reading: Reading, maxValueBytes: number) {
    this.#host = host;
    this.#log = new Log(host);
    this.#head = reading.head;
    this.#accept(reading);
    const commit = (writes: Write[]): Promise<number[]> =>
      this.#pace.run(() => this.#inTurn(() => this.#commit(writes)));
    this.#queue = new WriteQueue(commit, maxValueBytes);
  }

  static async open(location: string, { maxValueBytes, readOnly = false }: DriverOptions): Promise<CrdStore> {
    const host = new Host(location);
    const log = new Log(host);
    try {
      if (!readOnly) await host.define();
      let reading = (await host.isDefined()) ? await log.readAll() : undefined;
      if (!reading && !readOnly) reading = await log.create().then(() => log.readAll());
      if (!reading) throw noStore(host.where);
      return new CrdStore(host, reading, maxValueBytes);
    } catch (cause) {
      host.close();
      if (cause instanceof StoreRefused) throw cause;
      if (!hasCode(cause, 401) && !hasCode(cause, 403)) throw new StoreUnavailable(messageOf(cause), { cause });
      throw new StoreRefused(`cannot use ${host.where} (${cause.message}): grant the hub that right`);
    }
  }

  async get(key: string): Promise<Entry | undefined> {
    await this.#refresh();
    return this.#mirror.get(key);
  }

  async list(prefix: string, visit: (entry: Entry) => void): Promise<number> {
    await this.#refresh();
    for (const entry of this.#mirror.list(prefix)) visit(entry);
    return this.#mirror.revision;
  }

  put(key: string, value: string, expected: number): Promise<number> {
    return this.#queue.submit({ key, value, expected });
  }

  delete(key: string, expected: number): Promise<number> {
    return this.#queue.submit({ key, value: undefined, expected });
  }

  async *watch(revision: number, signal: AbortSignal): AsyncGenerator<Change[]> {
    this.#following ??= this.#follow();
    this.#latch.check();
    try {
      yield* this.#history.watch(revision, signal);
    } catch (error) {
      // A rollback ends the history as compaction does.
      this.#latch.check();
      throw error;
    }
  }

  async revision(): Promise<number> {
    await this.#refresh();
    return this.#mirror.revision;
  }

  advanceTo(revision: number): Promise<void> {
    return this.#inTurn(async () => {
      while (this.#mirror.revision < revision) await this.#append({ ...this.#mirror.plan([]).segment, revision });
    });
  }

  async close(): Promise<void> {
    await this.#queue.close();
    this.#closing.abort();
    this.#hostWatch.abort();
    this.#history.close();
    this.#host.close();
    await this.#following;
  }

  /** Whatever moves the head waits for its turn, so each sees the mirror and the head in step. */
  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#lastTurn.then(work).catch(asUnavailable);
    this.#lastTurn = result.catch(() => undefined);
    return result;
  }

  /** Catches up with all that was committed before the call. If that is nothing new, it waits for no commit under way. */
  async #refresh(): Promise<void> {
    const before = this.#head.spec.id;
    const seen = await this.#log.headId().catch(asUnavailable);
    this.#latch.check();
    const isKnown = (): boolean => seen === before || seen === this.#head.spec.id;
    if (!isKnown()) await this.#inTurn(async () => (isKnown() ? this.#latch.check() : this.#catchUp()));
  }

  async #catchUp(seen?: Head): Promise<void> {
    this.#latch.check();
    const shown = this.#mirror.revision;
    const reading = await this.#log.readAfter(this.#head, seen);
    this.#accept(reading);
    if (!reading.rolledBack) return;
    // The watch on the host would resume from a resourceVersion that the host has yet to reach again.
    this.#hostWatch.abort();
    throw this.#latch.trip({ shown, found: this.#mirror.revision });
  }

  #accept({ head, segments, continues }: Reading): void {
    this.#head = head;
    if (!continues) {
      this.#mirror = new Mirror();
      this.#sweptAtBytes = -Infinity;
    }
    for (const segment of segments) {
      this.#mirror.apply(segment);
      if (continues && segment.changes.length > 0) this.#history.append(segment.changes);
      else this.#history.restartAt(segment.revision);
    }
  }

  async #commit(writes: Write[]): Promise<number[]> {
    this.#latch.check();
    const deadline = performance.now() + CONTENTION_TIMEOUT_MS;
    for (let isFresh = false; performance.now() < deadline; isFresh = true) {
      const { segment, revisions } = this.#mirror.plan(writes, this.#latch.skipTo);
      if (segment.changes.length > 0) {
        if (await this.#append(segment)) return revisions;
      } else {
        // With nothing to append, nothing has shown that the conflicts are not this replica's own ignorance.
        if (isFresh) return revisions;
        await this.#catchUp();
      }
    }
    throw new Error('other replicas kept committing first');
  }

  /** If another replica was first, this catches up with it and resolves to false. */
  async #append(segment: Segment): Promise<boolean> {
    const head = await this.#log.append(this.#head, segment);
    if (!head) {
      await this.#catchUp();
      return false;
    }
    this.#accept({ head, segments: [segment], continues: true });
    this.#sweep();
    return true;
  }

  #sweep(): void {
    const { droppedBytes, floor } = this.#mirror;
    if (this.#sweeping || droppedBytes - this.#sweptAtBytes < SWEEP_EVERY_BYTES) return;
    this.#sweeping = true;
    this.#sweptAtBytes = droppedBytes;
    // The next sweep covers all that this one does, so a failure only delays it.
    const done = (): void => void (this.#sweeping = false);
    this.#host.sweep(floor).then(done, done);
  }

  async #follow(): Promise<void> {
    while (!this.#closing.signal.aborted) {
      this.#hostWatch = new AbortController();
      await this.#followUntil(this.#hostWatch.signal);
    }
  }

  async #followUntil(signal: AbortSignal): Promise<void> {
    for await (const seen of this.#log.follow(signal)) {
      // The host may have nothing more to announce, so this cannot wait for the next event to try again.
      while (!signal.aborted && seen.spec.sequence > this.#head.spec.sequence) {
        const caughtUp = await this.#inTurn(async () => {
          if (seen.spec.sequence > this.#head.spec.sequence) await this.#catchUp(seen);
          return true;
        }).catch(() => sleep(RETRY_MS, false, { signal }).catch(() => false));
        if (caughtUp) break;
      }
    }
  }
}
