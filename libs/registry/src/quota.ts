import { isAdministrator } from '@umbra/access';
import { parseKey } from '@umbra/api';
import { OBJECTS, type Cached, type WatchCache, type Write } from '@umbra/apiserver';
import { BOUND, KIND, parseRevisionKey, PARTS, type StoredBound } from '@umbra/delivery';
import { forbidden, type KubeObject, type User } from '@umbra/kube';
import { ChartUsage } from './chart-usage.js';

export type Quota = { objects: number; mebibytes: number };

/** The most that one write can add. */
const MAX_OBJECT_BYTES = 2 * 2 ** 20;

/** The namespace that a record counts against, which is the empty string for what is cluster-scoped. */
function chargedTo(record: Cached): string | undefined {
  const { key } = record;
  if (key.startsWith(OBJECTS)) return key.startsWith(`${OBJECTS}${KIND.delivery}/`) ? undefined : key.split('/')[1];
  if (key.startsWith(`${PARTS}/`)) return parseKey(parseRevisionKey(key).id).namespace;
  return key.startsWith(BOUND)
    ? parseKey((record.value as StoredBound).bindings[0]?.root ?? '//').namespace
    : undefined;
}

const exceeded = (namespace: string, limit: string): string =>
  `exceeded quota: ${namespace ? `the namespace ${namespace}` : 'what is cluster-scoped'} may have ${limit}; delete something, or have an administrator raise that`;

/** Counts what each namespace has in the store, and refuses a write that would take it past the quota. */
export class NamespaceQuota {
  readonly #quota: Quota;
  readonly #used = new Map<string, { objects: number; bytes: number }>();
  readonly #charts: ChartUsage;

  constructor(cache: WatchCache, quota: Quota) {
    this.#quota = quota;
    this.#charts = new ChartUsage(cache);
    for (const collection of cache.collections()) for (const record of cache.list(collection)) this.#count(record, 1);
    cache.onChange(({ previous, current }) => {
      // In this order, what both versions share is never counted out and in again.
      if (current) this.#count(current, 1);
      if (previous) this.#count(previous, -1);
    });
  }

  /** Deleting, undoing and any edit that adds nothing always pass, so that there is a way back. So do administrators. */
  check({ operation, object, previous, user }: Write): undefined {
    if (operation === 'delete' || isAdministrator(user) || object.kind === 'CertificateSigningRequest') return;
    const { namespace = '' } = object.metadata;
    if (!previous && (this.#used.get(namespace)?.objects ?? 0) >= this.#quota.objects)
      throw forbidden(exceeded(namespace, `${this.#quota.objects} objects (--max-objects-per-namespace)`));
    const room = this.#roomIn(namespace);
    if (room > MAX_OBJECT_BYTES) return;
    // An edit by a new field manager adds an entry, whatever it takes away.
    const sizeOf = (found: KubeObject | undefined): number =>
      found
        ? JSON.stringify({ ...found, metadata: { ...found.metadata, managedFields: undefined, generation: undefined } })
            .length
        : 0;
    if (sizeOf(object) - sizeOf(previous?.object) > Math.max(0, room)) throw forbidden(this.#tooLarge(namespace));
  }

  /** Why the hub may not store so many more bytes in a namespace, for what these users wrote. */
  denial(namespace: string, bytes: number, writers: readonly User[]): string | undefined {
    const fits = bytes <= Math.max(0, this.#roomIn(namespace)) || writers.every(isAdministrator);
    return fits ? undefined : this.#tooLarge(namespace);
  }

  #roomIn(namespace: string): number {
    return this.#quota.mebibytes * 2 ** 20 - (this.#used.get(namespace)?.bytes ?? 0) - this.#charts.bytesOf(namespace);
  }

  #tooLarge(namespace: string): string {
    const limit = `${this.#quota.mebibytes} MiB with its Revisions, charts and bound resources (--max-mib-per-namespace)`;
    return exceeded(namespace, limit);
  }

  #count(record: Cached, sign: 1 | -1): void {
    this.#charts.count(record, sign);
    const namespace = chargedTo(record);
    if (namespace === undefined) return;
    const used = this.#used.get(namespace) ?? { objects: 0, bytes: 0 };
    used.bytes += sign * (record.size ?? 0);
    if (record.key.startsWith(OBJECTS)) used.objects += sign;
    if (used.bytes > 0) this.#used.set(namespace, used);
    else this.#used.delete(namespace);
  }
}
