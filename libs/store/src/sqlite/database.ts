import { closeSync, existsSync, openSync, realpathSync } from 'node:fs';
import { messageOf } from '@umbra/kube';
import Database from 'better-sqlite3';
import { newerStore, noStore } from '../driver.js';
import { StoreRefused } from '../store.js';

/** "Umbr", in the file's header. */
const APPLICATION_ID = 0x556d6272;
const SCHEMA_VERSION = 1;

const SCHEMA = `
  CREATE TABLE entries (key TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL, value TEXT NOT NULL) STRICT;
  CREATE TABLE counter (revision INTEGER NOT NULL) STRICT;
  INSERT INTO counter VALUES (1);
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${SCHEMA_VERSION};`;

export interface OpenDatabase {
  database: Database.Database;
  close(): void;
}

export function openDatabase(path: string, readOnly: boolean): OpenDatabase {
  const opened: Database.Database[] = [];
  const close = (): void => opened.toReversed().forEach((database) => database.close());
  try {
    if (readOnly && !existsSync(path)) throw noStore(path);
    if (!readOnly) {
      // Only if it is missing: closing any descriptor of a file drops all of this process's locks on it.
      if (!existsSync(path)) closeSync(openSync(path, 'a', 0o600));
      opened.push(lock(path));
    }
    const database = new Database(path, { readonly: readOnly });
    opened.push(database);
    const isNew = checkSchema(database, path);
    if (readOnly && isNew) throw noStore(path);
    if (!readOnly) prepareForWriting(database, isNew);
    return { database, close };
  } catch (error) {
    close();
    if (error instanceof StoreRefused) throw error;
    throw new StoreRefused(`cannot open ${path} (${messageOf(error)}): check the path, its permissions and free space`);
  }
}

/** The lock is on a file of its own, so a backup can still read the data. The kernel frees it if the hub dies. */
function lock(path: string): Database.Database {
  const holder = new Database(`${realpathSync(path)}.lock`, { timeout: 0 });
  try {
    holder.pragma('journal_mode = MEMORY');
    return holder.exec('BEGIN EXCLUSIVE');
  } catch (error) {
    holder.close();
    if (!(error instanceof Database.SqliteError) || error.code !== 'SQLITE_BUSY') throw error;
    throw new StoreRefused(`another hub is using ${path}: stop it, or use a postgres:// or crd: store for replicas`);
  }
}

/** Whether the database is empty. Throws if it is not ours to use. */
function checkSchema(database: Database.Database, path: string): boolean {
  if (database.prepare('SELECT count(*) FROM sqlite_schema').pluck().get() === 0) return true;
  if (database.pragma('application_id', { simple: true }) !== APPLICATION_ID) {
    throw new StoreRefused(`${path} is another program's database: give --store a path of its own`);
  }
  const version = Number(database.pragma('user_version', { simple: true }));
  if (version > SCHEMA_VERSION) throw newerStore(path, version, SCHEMA_VERSION);
  return false;
}

function prepareForWriting(database: Database.Database, isNew: boolean): void {
  // A report is about 2 KiB, so a page of the usual 4 KiB often holds only one.
  if (isNew) database.pragma('page_size = 8192');
  database.pragma('journal_mode = WAL');
  database.pragma('synchronous = FULL');
  database.pragma(`journal_size_limit = ${8 * 1024 * 1024}`);
  // Reads are served by the hub's own cache, so 2 MiB of pages is plenty.
  database.pragma('cache_size = -2048');
  if (isNew) database.transaction(() => database.exec(SCHEMA))();
}
