import { messageOf } from '@umbra/kube';
import pg from 'pg';
import { StoreRefused, StoreUnavailable } from '../store.js';
import { hostsOf } from './url.js';

const TIMEOUT_MS = 5000;
const UNTRUSTED = /CERT|UNABLE_TO_VERIFY/;
/** SQLSTATEs for a refused login, a missing database or schema, and missing rights; then the errors of TLS's files. */
const MISCONFIGURED = /^(28...|3D000|3F000|42501|ENOENT|EACCES)$/;
/** The SQLSTATE for a connection that pg_hba.conf does not allow. */
const NOT_ALLOWED = '28000';

type Route = { pool: pg.Pool; config: pg.ClientConfig };
type Server = { name: string; route: Route; plain: Route | undefined };

const codeOf = (error: unknown): string => (error as NodeJS.ErrnoException).code ?? '';
// The library gives this error no code.
const lacksTls = (error: unknown): boolean => messageOf(error).includes('does not support SSL');

function routeTo(connectionString: string): Route {
  const config = {
    connectionString,
    fallback_application_name: 'umbra-hub',
    connectionTimeoutMillis: TIMEOUT_MS,
    query_timeout: TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
  const pool = new pg.Pool({ ...config, max: 6, idleTimeoutMillis: 60_000 });
  // An idle connection broke. The pool drops it, and the next query makes another.
  pool.on('error', () => undefined);
  return { pool, config };
}

export function unavailable(cause: unknown, where = 'PostgreSQL'): StoreUnavailable {
  if (cause instanceof StoreUnavailable) return cause;
  // A host with several addresses fails with an error that has a code and no message.
  return new StoreUnavailable(`${where}: ${messageOf(cause) || codeOf(cause)}`, { cause });
}

/** Tells what the operator must change from what may pass by itself. */
export function explain(cause: unknown, where: string): StoreRefused | StoreUnavailable {
  if (cause instanceof StoreRefused) return cause;
  const refused = (advice: string): StoreRefused =>
    new StoreRefused(`cannot use ${where} (${messageOf(cause)}): ${advice}`);
  if (UNTRUSTED.test(codeOf(cause)))
    return refused(
      "use the name on its certificate and add sslrootcert=FILE with its authority to the store's URL, or set sslmode=no-verify to encrypt without checking",
    );
  if (lacksTls(cause)) return refused("turn TLS on there, or set sslmode=disable in the store's URL");
  if (MISCONFIGURED.test(codeOf(cause))) return refused("check the store's URL and its user's rights");
  return unavailable(cause, where);
}

/** Pooled connections to whichever host of a URL is the primary, with TLS if it takes that. */
export class Connection {
  readonly where: string;
  /** The one that served last comes first. */
  #servers: Server[];
  #chosen: Promise<Route> | undefined;

  constructor(url: string) {
    this.#servers = hostsOf(url, process.env.PGSSLMODE).map(({ name, url, plainUrl }) => ({
      name,
      route: routeTo(url),
      plain: plainUrl === undefined ? undefined : routeTo(plainUrl),
    }));
    this.where = `PostgreSQL at ${this.#servers.map(({ name }) => name).join(', ')}`;
  }

  /** A query that fails is not repeated, since it may have been committed. The next one looks for the primary anew. */
  async query<Row extends pg.QueryResultRow>(query: pg.QueryConfig): Promise<Row[]> {
    const chosen = this.#choose();
    try {
      return (await (await chosen).pool.query<Row>(query)).rows;
    } catch (error) {
      if (this.#chosen === chosen) this.#chosen = undefined;
      throw error;
    }
  }

  /** For a connection outside the pool. Absent while no server is chosen. */
  async config(): Promise<pg.ClientConfig | undefined> {
    return (await this.#chosen?.catch(() => undefined))?.config;
  }

  async end(): Promise<void> {
    const routes = this.#servers.flatMap(({ route, plain }) => (plain ? [route, plain] : [route]));
    await Promise.all(routes.map(({ pool }) => pool.end()));
  }

  #choose(): Promise<Route> {
    return (this.#chosen ??= this.#findPrimary());
  }

  async #findPrimary(): Promise<Route> {
    const failures: Error[] = [];
    for (const server of this.#servers) {
      try {
        const route = await this.#reach(server);
        this.#servers = [server, ...this.#servers.filter((other) => other !== server)];
        return route;
      } catch (cause) {
        failures.push(explain(cause, `PostgreSQL at ${server.name}`));
      }
    }
    const message = failures.map(messageOf).join('; ');
    throw failures.every((each) => each instanceof StoreRefused)
      ? new StoreRefused(message)
      : new StoreUnavailable(message);
  }

  #reach({ route, plain }: Server): Promise<Route> {
    return this.#probe(route).catch((error: unknown) => {
      if (!plain || !(lacksTls(error) || codeOf(error) === NOT_ALLOWED)) throw error;
      return this.#probe(plain);
    });
  }

  /** A standby that is the only host is taken: a backup can be read from it, and it may be promoted. */
  async #probe(route: Route): Promise<Route> {
    const { rowCount } = await route.pool.query('SELECT WHERE pg_is_in_recovery()');
    if (rowCount === 1 && this.#servers.length > 1) throw new Error('it is a standby');
    return route;
  }
}
