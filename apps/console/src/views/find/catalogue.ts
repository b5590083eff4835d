import type { ObjectClient } from '@umbra/client/portable';
import { mapBounded } from '@umbra/overview';
import type { ServedKind } from '../../data/kinds.js';
import { placesOf, type Access } from '../../data/rights.js';
import { entryOf, type Entry } from './entries.js';

/** `incomplete` names the kinds that could not be read, or not all of. */
export type Catalogue = { entries: Entry[]; incomplete: string[] };

const MAX_OF_A_KIND = 5000;
/** These are watched already, are records of other objects, or are nothing that one looks for. */
const LEFT_OUT =
  /^(Cluster|Subscription|Delivery|Revision|Token|ClusterProfile|Event|Lease|ControllerRevision|CertificateSigningRequest)$/;
/** These have no images, and their values are large or secret. */
const ONLY_METADATA = ['Secret', 'ConfigMap', 'CustomResourceDefinition'];
const METADATA = { accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' };

/** Lists every kind wherever the user may, so nothing is asked for that would be refused. */
export async function readCatalogue(
  hub: ObjectClient,
  kinds: ServedKind[],
  access: Access,
  signal: AbortSignal,
): Promise<Catalogue> {
  const wanted = kinds.filter(({ kind, verbs }) => verbs.includes('list') && !LEFT_OUT.test(kind));
  const lists = wanted.flatMap((served) =>
    placesOf(access, served.group, served.plural)
      .filter(({ namespace }) => served.namespaced || namespace === undefined)
      .map(({ namespace }) => ({ apiVersion: served.apiVersion, kind: served.kind, namespace })),
  );
  const incomplete = new Set<string>();
  const read = async (collection: (typeof lists)[number]): Promise<Entry[]> => {
    const entries: Entry[] = [];
    const headers = ONLY_METADATA.includes(collection.kind) ? METADATA : undefined;
    try {
      for await (const { items } of hub.pages(collection, { signal, headers, limit: 1000 })) {
        if (entries.length >= MAX_OF_A_KIND) throw new RangeError('too many');
        // The hub shows a Deployment's history as ReplicaSets.
        entries.push(
          ...items.filter(({ kind, metadata }) => kind !== 'ReplicaSet' || !metadata.ownerReferences).map(entryOf),
        );
      }
    } catch {
      incomplete.add(collection.kind);
    }
    return entries;
  };
  const entries = (await mapBounded(lists, read, 4)).flat();
  signal.throwIfAborted();
  return { entries, incomplete: [...incomplete] };
}
