import { randomUUID } from 'node:crypto';
import { closeSync, fstatSync, openSync, renameSync, writeSync } from 'node:fs';
import type { RequestInfo, User } from '@umbra/kube';
import { RateLimiter } from '@umbra/runtime';
import { LRUCache } from 'lru-cache';

/** One request, from its arrival to its end. */
export type Audited = {
  id?: string;
  receivedAt: number;
  url: string;
  info: RequestInfo;
  user: User | undefined;
  sourceIp: string | undefined;
  userAgent: string | undefined;
  cluster: string | undefined;
  allowed: boolean;
  /** Why it was refused, or ended by the hub. */
  reason?: string;
  /** What an action, such as a promotion, did. */
  outcome?: string;
};

export type AuditStage = 'ResponseStarted' | 'ResponseComplete';

/** Other values can be secrets: the arguments of an exec, or anything bound for a proxied service. */
const SAFE_PARAMETERS = new Set([
  'container',
  'dryRun',
  'fieldManager',
  'fieldSelector',
  'follow',
  'force',
  'labelSelector',
  'limit',
  'ports',
  'resourceVersion',
  'stderr',
  'stdin',
  'stdout',
  'timeout',
  'timeoutSeconds',
  'tty',
  'watch',
]);

function withoutSecrets(url: string): string {
  const at = url.indexOf('?');
  if (at < 0) return url;
  const query = new URLSearchParams(url.slice(at + 1));
  const safe = [...query].filter(([name]) => SAFE_PARAMETERS.has(name));
  const program = query.get('command');
  return `${url.slice(0, at)}?${new URLSearchParams(program ? [['command', program], ...safe] : safe).toString()}`;
}

const microTime = (epochMs: number): string => new Date(epochMs).toISOString().replace('Z', '000Z');

/** A caller chooses most of the text in an event, and may not fill the log with it. */
const MAX_CHARS = 1024;
const bounded = (_name: string, value: unknown): unknown =>
  typeof value === 'string' && value.length > MAX_CHARS ? `${value.slice(0, MAX_CHARS)}...` : value;

function toEvent(request: Audited, stage: AuditStage, code: number, skipped: number): object {
  const { info, user } = request;
  const { resource, subresource, namespace, name, group, version } = info;
  return {
    kind: 'Event',
    apiVersion: 'audit.k8s.io/v1',
    level: 'Metadata',
    auditID: (request.id ??= randomUUID()),
    stage,
    requestURI: withoutSecrets(request.url),
    verb: info.verb,
    user: { username: user?.name ?? 'system:anonymous', groups: user?.groups ?? ['system:unauthenticated'] },
    sourceIPs: request.sourceIp && [request.sourceIp],
    userAgent: request.userAgent?.slice(0, 256),
    objectRef: info.isResource
      ? {
          resource,
          namespace: namespace || undefined,
          name: name || undefined,
          apiGroup: group || undefined,
          apiVersion: version,
          subresource: subresource || undefined,
        }
      : undefined,
    responseStatus: { metadata: {}, code },
    requestReceivedTimestamp: microTime(request.receivedAt),
    stageTimestamp: microTime(Date.now()),
    annotations: {
      'authorization.k8s.io/decision': request.allowed ? 'allow' : 'forbid',
      'authorization.k8s.io/reason': request.reason,
      'umbra.dev/cluster': request.cluster,
      'umbra.dev/outcome': request.outcome,
      'umbra.dev/refusals-skipped': skipped > 0 ? String(skipped) : undefined,
    },
  };
}

const MAX_FILE_BYTES = 100 * 1024 * 1024;
const FLUSH_MS = 50;
/** How many refusals of one user, or of one address with no user, are written. The rest are counted. */
const REFUSALS = { burst: 1000, perSecond: 0.1 };

/** Appends `audit.k8s.io/v1` events to a file, or to stdout for `-`. A full file is moved to `<path>.1`. */
export class AuditLog {
  readonly #path: string;
  readonly #onError: (error: unknown) => void;
  #file: number | undefined;
  #pending = '';
  readonly #refusals = new LRUCache<string, { limiter: RateLimiter; skipped: number }>({ max: 10_000 });

  constructor(path: string, onError: (error: unknown) => void) {
    this.#path = path;
    this.#onError = onError;
    if (path !== '-') this.#file = openSync(path, 'a', 0o600);
  }

  record(request: Audited, stage: AuditStage, code: number): void {
    const caller = request.user?.name ?? `at ${request.sourceIp}`;
    let refusals = this.#refusals.get(caller);
    if (!request.allowed || code === 429) {
      this.#refusals.set(
        caller,
        (refusals ??= { limiter: new RateLimiter(REFUSALS.perSecond, REFUSALS.burst), skipped: 0 }),
      );
      if (!refusals.limiter.tryTake()) return void refusals.skipped++;
    }
    const { skipped = 0 } = refusals ?? {};
    if (refusals) refusals.skipped = 0;
    if (this.#pending === '') setTimeout(() => this.flush(), FLUSH_MS).unref();
    this.#pending += `${JSON.stringify(toEvent(request, stage, code, skipped), bounded)}\n`;
  }

  flush(): void {
    const lines = this.#pending;
    this.#pending = '';
    if (lines === '') return;
    if (this.#path === '-') return void process.stdout.write(lines);
    try {
      const file = (this.#file ??= openSync(this.#path, 'a', 0o600));
      writeSync(file, lines);
      if (fstatSync(file).size < MAX_FILE_BYTES) return;
      this.#file = undefined;
      closeSync(file);
      renameSync(this.#path, `${this.#path}.1`);
    } catch (error) {
      this.#onError(error);
    }
  }
}
