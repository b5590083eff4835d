import { messageOf } from '@umbra/kube';
import pg from 'pg';
import { newerStore, noStore } from '../driver.js';
import { StoreRefused, StoreUnavailable } from '../store.js';
import { EPOCHS_SCHEMA } from './epochs.js';
import { SCHEMA, SCHEMA_VERSION } from './schema.js';

export interface Connection {
  pool: pg.Pool;
  config: pg.ClientConfig;
}

const TIMEOUT_MS = 5000;
/** SQLSTATEs for a refused login, a missing database or schema, and missing rights; then TLS's and its files' errors. */
const MISCONFIGURED = /^(28...|3D000|3F000|42501|ENOENT|EACCES)$|CERT|UNABLE_TO_VERIFY/;

/** Connects, and makes the tables that the database lacks. */
export async function connect(url: string, readOnly: boolean): Promise<Connection> {
  if (!URL.canParse(url)) throw new StoreRefused('the postgres:// URL is malformed: percent-encode its password');
  const { host, pathname } = new URL(url);
  const where = `PostgreSQL at ${host}${pathname}`;
  const config = {
    connectionString: url,
    fallback_application_name: 'umbra-hub',
    connectionTimeoutMillis: TIMEOUT_MS,
    query_timeout: TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
  const pool = new pg.Pool({ ...config, max: 6, idleTimeoutMillis: 60_000 });
  // An idle connection broke. The pool drops it, and the next query makes another.
  pool.on('error', () => undefined);
  try {
    const version = await schemaVersion(pool);
    if (version === undefined && readOnly) throw noStore(where);
    if (version === undefined) await pool.query(SCHEMA);
    else if (version > SCHEMA_VERSION) throw newerStore(where, version, SCHEMA_VERSION);
    if (!readOnly && !(await hasTable(pool, 'umbra_epochs'))) await pool.query(EPOCHS_SCHEMA);
    return { pool, config };
  } catch (cause) {
    // Not awaited: a pool that failed to make its first client never finishes ending.
    void pool.end();
    if (cause instanceof StoreRefused) throw cause;
    if (!MISCONFIGURED.test((cause as NodeJS.ErrnoException).code ?? '')) throw unavailable(cause, where);
    throw new StoreRefused(`cannot use ${where} (${messageOf(cause)}): check the store's URL and its user's rights`);
  }
}

export function unavailable(cause: unknown, where = 'PostgreSQL'): StoreUnavailable {
  // A host with several addresses fails with an error that has a code and no message.
  return new StoreUnavailable(`${where}: ${messageOf(cause) || (cause as NodeJS.ErrnoException).code}`, { cause });
}

async function hasTable(pool: pg.Pool, name: string): Promise<boolean> {
  return (await pool.query('SELECT WHERE to_regclass($1) IS NOT NULL', [name])).rowCount === 1;
}

async function schemaVersion(pool: pg.Pool): Promise<number | undefined> {
  if (!(await hasTable(pool, 'umbra_counter'))) return undefined;
  return (await pool.query<{ version: number }>('SELECT schema_version AS version FROM umbra_counter')).rows[0]
    ?.version;
}
