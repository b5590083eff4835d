import { randomBytes } from 'node:crypto';
import { chownSync, readdirSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { writeCertificates } from './certificates.js';
import { flagsOf } from './control-plane.js';
import { Daemon } from './daemon.js';
import { temporaryFolder } from './leftovers.js';
import { freePort } from './ports.js';
import { startProgram, type Program } from './program.js';
import { run } from './run.js';
import { Teardown } from './teardown.js';
import { tool } from './tools.js';
import { until } from './until.js';

/** Its `kill` is an immediate shutdown, so `restart` goes through crash recovery. */
export interface Postgres extends Program {
  /** For `--store`. It verifies the server's certificate. */
  url: string;
  /** Makes another, empty database and gives its URL. */
  createDatabase(): Promise<string>;
  /** The rows of one statement, run in the database at `url`. */
  query(sql: string, url?: string): Promise<Record<string, unknown>[]>;
  /** Another server, made from a base backup of this one, that streams its changes. It stops with the first server. */
  startStandby(): Promise<Standby>;
}

export interface Standby extends Postgres {
  /** Waits until it has replayed all that its primary has committed. */
  catchUp(): Promise<void>;
  /** Catches up, and then takes nothing more from its primary. */
  fallBehind(): Promise<void>;
  promote(): Promise<void>;
}

interface Launch {
  user?: typeof NOBODY;
  command: (program: string, args: string[]) => [string, string[]];
}

/** What a server shares with its standbys. */
interface Site extends Launch {
  program: string;
  folder: string;
  password: string;
  teardown: Teardown;
}

const NOBODY = { uid: 65534, gid: 65534 };

/** A real server on loopback that takes only TLS connections with a password. */
export function startPostgres(): Promise<Postgres> {
  return Teardown.onFailure(async (teardown) => {
    const program = realpathSync(await tool('postgres'));
    const { path: folder, remove } = temporaryFolder('postgres');
    teardown.add(remove);
    const password = randomBytes(12).toString('hex');
    await writeCertificates(folder, { server: 'CN=localhost' });
    writeFileSync(join(folder, 'password'), password);
    writeFileSync(join(folder, 'access.conf'), 'hostssl all,replication all 127.0.0.1/32 scram-sha-256\n');
    const { user, command } = await unprivileged(program, folder);
    const initialise = [
      '-D',
      'data',
      '--username=umbra',
      '--pwfile=password',
      '--encoding=UTF8',
      '--no-locale',
      '--no-sync',
    ];
    await run(...command(join(dirname(program), 'initdb'), initialise), { cwd: folder, user });

    return serve({ program, folder, password, user, command, teardown }, 'data');
  });
}

/** Runs a server on the data directory `data`, and on a port of its own. */
async function serve(site: Site, data: string): Promise<Postgres> {
  const { program, folder, password, user, command, teardown } = site;
  // PostgreSQL's client looks for certificates in its home, and fails if it may not look there.
  const env = { HOME: folder };
  const port = await freePort();
  const settings = {
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    hba_file: join(folder, 'access.conf'),
    ssl: 'on',
    ssl_cert_file: join(folder, 'server.crt'),
    ssl_key_file: join(folder, 'server.key'),
    shared_buffers: '32MB',
    // The default leaves files in /dev/shm when the server is killed.
    dynamic_shared_memory_type: 'mmap',
  };
  const urlOf = (database: string): string =>
    `postgres://umbra:${password}@localhost:${port}/${database}?sslmode=verify-full&sslrootcert=${join(folder, 'ca.crt')}`;
  const url = urlOf('postgres');
  const query = async (sql: string, connectionString = url): Promise<Record<string, unknown>[]> => {
    const client = new pg.Client({ connectionString });
    await client.on('error', () => undefined).connect();
    return (await client.query<Record<string, unknown>>(sql).finally(() => client.end())).rows;
  };
  let databases = 0;
  const createDatabase = async (): Promise<string> => {
    const name = `umbra_${++databases}`;
    await query(`CREATE DATABASE ${name}`);
    return urlOf(name);
  };

  const [launcher, args] = command(program, ['-D', data, ...flagsOf(settings)]);
  const daemon = new Daemon({
    name: `postgres-${port}`,
    program: launcher,
    args,
    folder,
    user,
    env,
    ready: () => query('SELECT 1'),
  });
  const startStandby = async (): Promise<Standby> => {
    const copy = `standby-${randomBytes(4).toString('hex')}`;
    const flags = ['-D', copy, '--dbname', url, '--write-recovery-conf', '--checkpoint=fast', '--no-sync'];
    await run(...command(join(dirname(program), 'pg_basebackup'), flags), { cwd: folder, user, env });
    return asStandby(await serve(site, copy), query);
  };
  return Object.assign(await startProgram(daemon, teardown, 'SIGQUIT'), { url, createDatabase, query, startStandby });
}

function asStandby(server: Postgres, queryPrimary: Postgres['query']): Standby {
  const holds = async (condition: string): Promise<boolean> =>
    (await server.query(`SELECT WHERE ${condition}`)).length > 0;
  const catchUp = async (): Promise<void> => {
    const [primary] = await queryPrimary('SELECT pg_current_wal_flush_lsn() AS position');
    await until('the standby to catch up', () => holds(`pg_last_wal_replay_lsn() >= '${String(primary?.position)}'`));
  };
  const fallBehind = async (): Promise<void> => {
    await catchUp();
    await server.query("ALTER SYSTEM SET primary_conninfo = ''");
    await server.query('SELECT pg_reload_conf()');
    await until('the standby to stop streaming', () => holds('NOT EXISTS (SELECT FROM pg_stat_wal_receiver)'));
  };
  const promote = async (): Promise<void> => void (await server.query('SELECT pg_promote()'));
  return Object.assign(server, { catchUp, fallBehind, promote });
}

/** PostgreSQL refuses to run as root. If only root can reach its files, it is made to believe that it is somebody else. */
async function unprivileged(server: string, folder: string): Promise<Launch> {
  const command: Launch['command'] = (program, args) => [program, args];
  if (process.getuid?.() !== 0) return { command };
  const reach = await run('test', ['-x', server, '-a', '-d', folder], { user: NOBODY, check: false });
  if (reach.code !== 0) {
    const mapping = flagsOf({ 'map-user': NOBODY.uid, 'map-group': NOBODY.gid });
    return { command: (program, args) => ['unshare', [...mapping, program, ...args]] };
  }
  for (const file of ['.', ...readdirSync(folder)]) chownSync(join(folder, file), NOBODY.uid, NOBODY.gid);
  return { user: NOBODY, command };
}
