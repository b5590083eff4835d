import type pg from 'pg';
import { Doorbell } from '../doorbell.js';
import type { Driver, DriverOptions } from '../driver.js';
import { RollbackLatch } from '../rollback-latch.js';
import { HistoryCompacted, StoreUnavailable, type Change, type Entry } from '../store.js';
import { WriteQueue, type Write } from '../write-queue.js';
import { connect } from './connect.js';
import { unavailable, type Connection } from './connection.js';
import { afterAnswer, EPOCHS_SCHEMA, type Seen } from './epochs.js';
import { listen } from './listen.js';

/** 64-bit integers arrive as text. */
type EntryRow = { key: string; value: Buffer; revision: string };
/** Where the database's history ends, and whether it includes all that this process has seen. */
type Head = { latest: string; epoch: string; intact: boolean; standby?: boolean };
/** The head joined to other rows, so that both come from one snapshot. With none to join, their fields are null. */
type Joined<Row> = Head & { compacted: string } & (Row | { key: null });

/** Notifications do not pass every connection pooler, and are lost with a connection, so watches also poll. */
const POLL_MS = 500;
/** While commits pour in, a watch asks for those of other replicas only so often, unless a caller is waiting for them. */
const GATHER_MS = 40;
const LIST_TIMEOUT_MS = 120_000;
/** The SQLSTATEs for a column and a function that do not exist. */
const UNDEFINED = /^(42703|42883)$/;

const HEAD = `
  SELECT revision AS latest, compacted, epoch, umbra_includes($1) AS intact, pg_is_in_recovery() AS standby
  FROM umbra_counter`;

/** A backup reads one snapshot, and so has no past to check. It may be of tables that have no epochs yet. */
const READ_ONLY_HEAD = `SELECT revision AS latest, '' AS epoch, $1::jsonb IS NOT NULL AS intact FROM umbra_counter`;

const GET = 'SELECT head.*, e.key, e.value, e.revision FROM head LEFT JOIN umbra_entries e ON e.key = $2';

const LIST = `
  SELECT head.*, e.key, e.value, e.revision
  FROM head LEFT JOIN umbra_entries e ON e.key >= $2 AND starts_with(e.key, $2)
  ORDER BY e.key`;

const CHANGES_AFTER = `
  SELECT head.*, p.key, p.value, p.revision
  FROM head LEFT JOIN (
    WITH page AS (SELECT * FROM umbra_changes WHERE revision > $2 ORDER BY revision LIMIT 1000)
    SELECT * FROM page WHERE written <= (SELECT min(written) FROM page) + ${4 * 1024 * 1024}
  ) p ON true
  ORDER BY p.revision`;

const COMMIT = 'SELECT * FROM umbra_commit_after($1, $2, $3, $4, $5)';

export class PostgresStore implements Driver {
  readonly shared = true;
  readonly #connection: Connection;
  readonly #queue: WriteQueue;
  readonly #doorbell = new Doorbell();
  readonly #closing = new AbortController();
  readonly #latch = new RollbackLatch();
  readonly #head: string;
  #seen: Seen = {};
  #rollbacks = 0;
  #listening: Promise<void> | undefined;
  #rings = 0;
  /** The latest revision that a watch has read. */
  #followed = 0;
  #gathering: { hasNews: boolean } | undefined;

  private constructor(connection: Connection, { maxValueBytes, readOnly }: DriverOptions) {
    this.#head = readOnly ? READ_ONLY_HEAD : HEAD;
    this.#connection = connection;
    this.#queue = new WriteQueue((writes) => this.#commit(writes), maxValueBytes);
  }

  static async open(url: string, options: DriverOptions): Promise<PostgresStore> {
    return new PostgresStore(await connect(url, options.readOnly ?? false), options);
  }

  async get(key: string): Promise<Entry | undefined> {
    const [row] = await this.#read<Joined<EntryRow>>(GET, [key]);
    return row && row.key !== null ? entryOf(row) : undefined;
  }

  async list(prefix: string, visit: (entry: Entry) => void): Promise<number> {
    const rows = await this.#read<Joined<EntryRow>>(LIST, [prefix], LIST_TIMEOUT_MS);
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
    this.#listening ??= listen(this.#connection, () => this.#hear(), this.#closing.signal);
    let cursor = revision;
    while (!signal.aborted && !this.#closing.signal.aborted) {
      const rings = this.#rings;
      const { changes, latest } = await this.#changesAfter(cursor);
      this.#followed = cursor = changes.at(-1)?.revision ?? cursor;
      if (changes.length > 0) yield changes;
      if (cursor >= latest && rings === this.#rings) await this.#doorbell.wait(signal, POLL_MS);
    }
  }

  async revision(): Promise<number> {
    const [row] = await this.#read<Head>('SELECT * FROM head');
    const latest = Number(row?.latest);
    if (latest > this.#followed) this.#ring();
    return latest;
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
    await Promise.all([this.#listening, this.#connection.end()]);
  }

  #ring(): void {
    this.#rings++;
    this.#doorbell.ring();
  }

  #hear(): void {
    if (this.#gathering) return void (this.#gathering.hasNews = true);
    const gathering = (this.#gathering = { hasNews: false });
    this.#ring();
    setTimeout(() => {
      this.#gathering = undefined;
      if (gathering.hasNews) this.#hear();
    }, GATHER_MS).unref();
  }

  async #commit(writes: Write[]): Promise<number[]> {
    const [row] = await this.#checked<Head & { revisions: string[] }>(COMMIT, [
      this.#latch.skipTo,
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
    const rows = await this.#read<Joined<ChangeRow>>(CHANGES_AFTER, [cursor]).catch(() => []);
    this.#latch.check();
    if (!rows[0]) return { changes: [], latest: cursor };
    const latest = Number(rows[0].latest);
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

  /** Runs a query that selects from `head`. Its own values start at `$2`. */
  #read<Row extends Head>(text: string, values: unknown[] = [], timeoutMs?: number): Promise<Row[]> {
    return this.#checked<Row>(`WITH head AS MATERIALIZED (${this.#head}) ${text}`, values, timeoutMs);
  }

  /** Runs a statement whose `$1` is all that has been seen, and gives its rows only if the database includes that. */
  async #checked<Row extends Head>(text: string, values: unknown[], timeoutMs?: number): Promise<Row[]> {
    this.#latch.check();
    const [checked, rollbacks] = [this.#seen, this.#rollbacks];
    const rows = await this.#query<Row>(text, [checked, ...values], timeoutMs);
    this.#latch.check();
    const [head] = rows;
    if (!head) throw new StoreUnavailable('PostgreSQL: the table umbra_counter is empty');
    if (rollbacks !== this.#rollbacks) throw new StoreUnavailable('PostgreSQL: the answer is from before a rollback');
    if (head.intact) {
      this.#seen = afterAnswer(this.#seen, checked, { epoch: head.epoch, revision: Number(head.latest) });
      // Answers from two epochs have crossed, and only asking again shows whether one history includes both.
      if (Object.keys(this.#seen).length > 1) await this.revision();
      return rows;
    }
    // Until it is promoted, a standby may yet replay what it lacks.
    if (head.standby) throw new StoreUnavailable('PostgreSQL: the server is a standby that has not caught up');
    const error = this.#latch.trip({ shown: Math.max(...Object.values(this.#seen)), found: Number(head.latest) });
    this.#seen = {};
    this.#rollbacks++;
    this.#ring();
    throw error;
  }

  async #query<Row extends pg.QueryResultRow>(
    text: string,
    values: unknown[] = [],
    timeoutMs?: number,
  ): Promise<Row[]> {
    const query = { text, values, query_timeout: timeoutMs };
    try {
      return await this.#connection.query<Row>(query);
    } catch (cause) {
      // A database that has gone back to before it had epochs lacks their functions. With them, the next call can tell.
      if (UNDEFINED.test((cause as pg.DatabaseError).code ?? ''))
        await this.#connection.query({ text: EPOCHS_SCHEMA }).catch(() => undefined);
      throw unavailable(cause);
    }
  }
}

function entryOf({ key, value, revision }: EntryRow): Entry {
  return { key, value: value.toString(), revision: Number(revision) };
}
