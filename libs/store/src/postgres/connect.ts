import { newerStore, noStore } from '../driver.js';
import { Connection, explain } from './connection.js';
import { EPOCHS_SCHEMA } from './epochs.js';
import { SCHEMA, SCHEMA_VERSION } from './schema.js';

/** Connects, and makes the tables that the database lacks. */
export async function connect(url: string, readOnly: boolean): Promise<Connection> {
  const connection = new Connection(url);
  const { where } = connection;
  try {
    const version = await schemaVersion(connection);
    if (version === undefined && readOnly) throw noStore(where);
    if (version === undefined) await connection.query({ text: SCHEMA });
    else if (version > SCHEMA_VERSION) throw newerStore(where, version, SCHEMA_VERSION);
    if (!readOnly && !(await hasTable(connection, 'umbra_epochs'))) await connection.query({ text: EPOCHS_SCHEMA });
    return connection;
  } catch (cause) {
    // Not awaited: a pool that failed to make its first client never finishes ending.
    void connection.end();
    throw explain(cause, where);
  }
}

async function hasTable(connection: Connection, name: string): Promise<boolean> {
  return (await connection.query({ text: 'SELECT WHERE to_regclass($1) IS NOT NULL', values: [name] })).length === 1;
}

async function schemaVersion(connection: Connection): Promise<number | undefined> {
  if (!(await hasTable(connection, 'umbra_counter'))) return undefined;
  const text = 'SELECT schema_version AS version FROM umbra_counter';
  return (await connection.query<{ version: number }>({ text }))[0]?.version;
}
