import type { Client } from '@umbra/client';
import { StatusError, type KubeObject, type OwnerReference } from '@umbra/kube';
import { LRUCache } from 'lru-cache';

/** Enough for a Pod, its Job, the CronJob and an operator's object above that. */
const MAX_GENERATIONS = 4;

/** Follows owner references upwards, remembering only a bounded number of owners' own references. */
export class Owners {
  readonly #references: LRUCache<
    string,
    OwnerReference[],
    { reference: OwnerReference; namespace: string | undefined }
  >;

  constructor(cluster: Client) {
    this.#references = new LRUCache({
      max: 5000,
      ttl: 60_000,
      ignoreFetchAbort: true,
      fetchMethod: async (uid, _stale, { context: { reference, namespace } }) => {
        try {
          const { metadata } = await cluster.get({
            apiVersion: reference.apiVersion,
            kind: reference.kind,
            name: reference.name,
            namespace,
          });
          return (metadata.uid === uid && metadata.ownerReferences) || [];
        } catch (error) {
          if (error instanceof StatusError && error.code < 429) return [];
          throw error;
        }
      },
    });
  }

  /** The UIDs of everything that an object descends from. */
  async ancestorsOf({ metadata: { ownerReferences = [], namespace } }: KubeObject): Promise<Set<string>> {
    const ancestors = new Set<string>();
    let references = ownerReferences;
    for (let generation = 1; references.length > 0; generation++) {
      const fresh = references.filter(({ uid }) => !ancestors.has(uid));
      for (const { uid } of fresh) ancestors.add(uid);
      const above =
        generation < MAX_GENERATIONS
          ? await Promise.all(
              fresh.map((reference) => this.#references.fetch(reference.uid, { context: { reference, namespace } })),
            )
          : [];
      references = above.flatMap((found) => found ?? []);
    }
    return ancestors;
  }
}
