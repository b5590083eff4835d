import type pg from 'pg';
import { Doorbell } from '../doorbell.js';
import type { Driver, DriverOptions } from '../driver.js';
import { HistoryCompacted, type Change, type Entry } from '../store.js';
import { WriteQueue, type Write } from '../write-queue.js';
import { connect, unavailable, type Connection } from './connect.js';
import { listen } from './listen.js';

/** 64-bit integers arrive as text. */
type EntryRow = { key: string; value: Buffer; revision: string };
/** The counter joined to other rows, so that both come from one snapshot. With none to join, their fields are null. */
type Joined<Row> = { latest: string; compacted: string } & (Row | { key: null });

/** Notifications do not pass every connection pooler, and are lost with a connection, so watches also poll. */
const POLL_MS = 500;
const LIST_TIMEOUT_MS = 120_000;

const LIST = `
  SELECT c.revision AS latest, e.key, e.value, e.revision
  FROM umbra_counter c LEFT JOIN umbra_entries e ON e.key >= $1 AND starts_with(e.key, $1)
  ORDER BY e.key`;

const CHANGES_AFTER = `
  WITH page AS (SELECT * FROM umbra_changes WHERE revision > $1 ORDER BY revision LIMIT 1000)
  SELECT c.revision AS latest, c.compacted, p.key, p.value, p.revision
  FROM umbra_counter c LEFT JOIN page p ON p.written <= (SELECT min(written) FROM page) + ${4 * 1024 * 1024}
  ORDER BY p.revision`;

export class PostgresStore implements Driver {
  readonly shared = true;
  readonly #connection: Connection;
  readonly #queue: WriteQueue;
  readonly #doorbell = new Doorbell();
  readonly #closing = new AbortController();
  #listening: Promise<void> | undefined;
  #rings = 0;

  private constructor(connection: Connection, maxValueBytes: number) {
    this.#connection = connection;
    this.#queue = new WriteQueue((writes) => this.#commit(writes), maxValueBytes);
  }

  static async open(url: string, { maxValueBytes, readOnly = false }: DriverOptions): Promise<PostgresStore> {
    return new PostgresStore(await connect(url, readOnly), maxValueBytes);
  }

  async get(key: string): Promise<Entry | undefined> {
    const [row] = await this.#query<EntryRow>('SELECT key, value, revision FROM umbra_entries WHERE key = $1', [key]);
    return row && entryOf(row);
  }

  async list(prefix: string, visit: (entry: Entry) => void): Promise<number> {
    const rows = await this.#query<Joined<EntryRow>>(LIST, [prefix], LIST_TIMEOUT_MS);
    for (const row of rows) if (row.key !== null) visit(entryOf(row));
    return Number(rows[0]?.latest);
  }

  put(key: string, value: string, expected: number): Promise<number> {
    return this.#queue.submit({ key, value, expected });
  }

  delete(key: string, expected: number): Promise<number> {
    return this.#queue.submit({ key, value: undefined, expected });
  }

  async *watch(revision: number, signal: AbortSignal): AsyncGenerator<Change[]> {
    this.#listening ??= listen(this.#connection.config, () => this.#ring(), this.#closing.signal);
    let cursor = revision;
    while (!signal.aborted && !this.#closing.signal.aborted) {
      const rings = this.#rings;
      const { changes, latest } = await this.#changesAfter(cursor);
      cursor = changes.at(-1)?.revision ?? cursor;
      if (changes.length > 0) yield changes;
      if (cursor >= latest && rings === this.#rings) await this.#doorbell.wait(signal, POLL_MS);
    }
  }

  async revision(): Promise<number> {
    const [row] = await this.#query<{ revision: string }>('SELECT revision FROM umbra_counter');
    return Number(row?.revision);
  }

  async advanceTo(revision: number): Promise<void> {
    await this.#query(
      `WITH forgotten AS (DELETE FROM umbra_changes)
       UPDATE umbra_counter SET revision = greatest(revision, $1), compacted = greatest(revision, $1)`,
      [revision],
    );
  }

  async close(): Promise<void> {
    await this.#queue.close();
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    this.#ring();
    await Promise.all([this.#listening, this.#connection.pool.end()]);
  }

  #ring(): void {
    this.#rings++;
    this.#doorbell.ring();
  }

  async #commit(writes: Write[]): Promise<number[]> {
    const [row] = await this.#query<{ revisions: string[] }>('SELECT umbra_commit($1, $2, $3) AS revisions', [
      writes.map(({ key }) => key),
      writes.map(({ value }) => (value === undefined ? null : Buffer.from(value))),
      writes.map(({ expected }) => expected),
    ]);
    this.#ring();
    return row?.revisions.map(Number) ?? [];
  }

  /** While the database is out of reach, there is no news. */
  async #changesAfter(cursor: number): Promise<{ changes: Change[]; latest: number }> {
    type ChangeRow = Omit<EntryRow, 'value'> & { value: Buffer | null };
    const rows = await this.#query<Joined<ChangeRow>>(CHANGES_AFTER, [cursor]).catch(() => []);
    if (!rows[0]) return { changes: [], latest: cursor };
    const latest = Number(rows[0].latest);
    // A cursor ahead of the database means that it has been put back to an earlier state.
    if (cursor < Number(rows[0].compacted) || cursor > latest) {
      throw new HistoryCompacted(
        `history runs from revision ${rows[0].compacted} to ${latest}, and ${cursor} was asked for`,
      );
    }
    const changes = rows.flatMap((row) =>
      row.key === null ? [] : { key: row.key, value: row.value?.toString(), revision: Number(row.revision) },
    );
    return { changes, latest };
  }

  async #query<Row extends pg.QueryResultRow>(
    text: string,
    values: unknown[] = [],
    timeoutMs?: number,
  ): Promise<Row[]> {
    const query = { text, values, query_timeout: timeoutMs };
    try {
      return (await this.#connection.pool.query<Row>(query)).rows;
    } catch (cause) {
      throw unavailable(cause);
    }
  }
}

function entryOf({ key, value, revision }: EntryRow): Entry {
  return { key, value: value.toString(), revision: Number(revision) };
}
