import { isAdministrator } from '@umbra/access';
import { parseKey } from '@umbra/api';
import { OBJECTS, type Cached, type WatchCache, type Write } from '@umbra/apiserver';
import { BOUND, CHART_OBJECTS, KIND, parseRevisionKey, PARTS, type StoredBound } from '@umbra/delivery';
import { forbidden, type KubeObject } from '@umbra/kube';

export type Quota = { objects: number; mebibytes: number };

/** The most that one write can add. */
const MAX_OBJECT_BYTES = 2 * 2 ** 20;

/** The namespace that a record counts against, which is the empty string for what is cluster-scoped. */
function chargedTo({ key, value }: Cached): string | undefined {
  if (key.startsWith(OBJECTS)) return key.startsWith(`${OBJECTS}${KIND.delivery}/`) ? undefined : key.split('/')[1];
  if (key.startsWith(`${PARTS}/`)) return parseKey(parseRevisionKey(key).id).namespace;
  if (key.startsWith(BOUND)) return parseKey((value as StoredBound).bindings[0]?.root ?? '//').namespace;
  return key.startsWith(`${CHART_OBJECTS}/`) ? ((value as KubeObject).metadata.namespace ?? '') : undefined;
}

/** Counts what each namespace has in the store, and refuses a write that would take it past the quota. */
export class NamespaceQuota {
  readonly #quota: Quota;
  readonly #used = new Map<string, { objects: number; bytes: number }>();

  constructor(cache: WatchCache, quota: Quota) {
    this.#quota = quota;
    for (const collection of cache.collections()) for (const record of cache.list(collection)) this.#count(record, 1);
    cache.onChange(({ previous, current }) => {
      if (previous) this.#count(previous, -1);
      if (current) this.#count(current, 1);
    });
  }

  /** Deleting, undoing and any edit that adds nothing always pass, so that there is a way back. So do administrators. */
  check({ operation, object, previous, user }: Write): undefined {
    if (operation === 'delete' || isAdministrator(user) || object.kind === 'CertificateSigningRequest') return;
    const { namespace = '' } = object.metadata;
    const { objects = 0, bytes = 0 } = this.#used.get(namespace) ?? {};
    const refuse = (limit: string): never => {
      throw forbidden(
        `exceeded quota: ${namespace ? `the namespace ${namespace}` : 'what is cluster-scoped'} may have ${limit}; delete something, or have an administrator raise that`,
      );
    };
    if (!previous && objects >= this.#quota.objects)
      refuse(`${this.#quota.objects} objects (--max-objects-per-namespace)`);
    const room = this.#quota.mebibytes * 2 ** 20 - bytes;
    if (room > MAX_OBJECT_BYTES) return;
    // An edit by a new field manager adds an entry, whatever it takes away.
    const sizeOf = (found: KubeObject | undefined): number =>
      found
        ? JSON.stringify({ ...found, metadata: { ...found.metadata, managedFields: undefined, generation: undefined } })
            .length
        : 0;
    if (sizeOf(object) - sizeOf(previous?.object) > Math.max(0, room))
      refuse(`${this.#quota.mebibytes} MiB with its Revisions and bound resources (--max-mib-per-namespace)`);
  }

  #count(record: Cached, sign: 1 | -1): void {
    const namespace = chargedTo(record);
    if (namespace === undefined) return;
    const used = this.#used.get(namespace) ?? { objects: 0, bytes: 0 };
    used.bytes += sign * (record.size ?? 0);
    if (record.key.startsWith(OBJECTS)) used.objects += sign;
    if (used.bytes > 0) this.#used.set(namespace, used);
    else this.#used.delete(namespace);
  }
}
