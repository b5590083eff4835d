import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Daemon } from './daemon.js';
import { temporaryFolder } from './leftovers.js';
import { freePort } from './ports.js';
import type { Postgres } from './postgres.js';
import { startProgram, type Program } from './program.js';
import { Teardown } from './teardown.js';

export interface PgBouncer extends Program {
  /** The URL of the same database through the pooler, which takes no TLS. */
  before(url: string): string;
}

export function startPgBouncer(postgres: Postgres, mode: 'session' | 'transaction'): Promise<PgBouncer> {
  return Teardown.onFailure(async (teardown) => {
    const { path: folder, remove } = temporaryFolder('pgbouncer');
    teardown.add(remove);
    const server = new URL(postgres.url);
    const port = await freePort();
    const settings = [
      '[databases]',
      `* = host=127.0.0.1 port=${server.port}`,
      '[pgbouncer]',
      'listen_addr = 127.0.0.1',
      `listen_port = ${port}`,
      'unix_socket_dir =',
      `pool_mode = ${mode}`,
      // No client gets the same server connection twice in a row by luck.
      'server_round_robin = 1',
      'server_tls_sslmode = require',
      'auth_type = scram-sha-256',
      'auth_file = users.txt',
      // It refuses to run as root.
      ...(process.getuid?.() === 0 ? ['user = nobody'] : []),
    ];
    writeFileSync(join(folder, 'pgbouncer.ini'), `${settings.join('\n')}\n`);
    writeFileSync(join(folder, 'users.txt'), `"${server.username}" "${server.password}"\n`);
    chmodSync(folder, 0o755);
    const before = (url: string): string => Object.assign(new URL(url), { port, search: '' }).href;
    const ready = (): Promise<unknown> => postgres.query('SELECT 1', before(postgres.url));
    const daemon = new Daemon({ name: 'pgbouncer', program: 'pgbouncer', args: ['pgbouncer.ini'], folder, ready });
    return Object.assign(await startProgram(daemon, teardown), { before });
  });
}
