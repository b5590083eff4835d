import type { Cached, ObjectRecord } from '../record.js';

/** The keys of the objects that name each UID as an owner. */
export class Dependents {
  readonly #keys = new Map<string, Set<string>>();

  of(uid: string | undefined): string[] {
    return [...(this.#keys.get(uid ?? '') ?? [])];
  }

  replace(previous: Cached<ObjectRecord> | undefined, current: Cached<ObjectRecord> | undefined): void {
    for (const { uid } of previous?.value.object.metadata.ownerReferences ?? []) {
      const keys = this.#keys.get(uid);
      if (previous && keys?.delete(previous.key) && keys.size === 0) this.#keys.delete(uid);
    }
    for (const { uid } of current?.value.object.metadata.ownerReferences ?? []) {
      if (current) this.#keys.set(uid, (this.#keys.get(uid) ?? new Set<string>()).add(current.key));
    }
  }
}
