import { CLUSTERNET_API, UMBRA_API, type Delivery, type Revision } from '@umbra/api';
import { until, type Hub } from '../harness/index.js';

export async function listRevisions({ client }: Hub): Promise<Revision[]> {
  return (await client.list<Revision>({ apiVersion: UMBRA_API, kind: 'Revision' })).items;
}

/** Resolves once the hub has recorded a Revision of every Subscription that is not being deleted. */
export async function revisionsAreRecorded(hub: Hub): Promise<void> {
  await until('every Subscription to have a Revision', async () => {
    const { items } = await hub.client.list({ apiVersion: CLUSTERNET_API, kind: 'Subscription' });
    const recorded = (await listRevisions(hub)).map(
      ({ metadata, spec }) => `${metadata.namespace}/${spec.subscription}`,
    );
    const lacking = items
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)
      .filter((name) => !recorded.includes(name));
    if (lacking.length > 0) throw new Error(`there is none of ${lacking.join(', ')}`);
    return true;
  });
}

/** The Revision that each cluster is at, by `subscription cluster`. */
export async function revisionsByDelivery({ client }: Hub): Promise<Record<string, number | undefined>> {
  const { items } = await client.list<Delivery>({ apiVersion: UMBRA_API, kind: 'Delivery' });
  return Object.fromEntries(
    items.map(({ spec, status }) => [`${spec.subscription} ${spec.cluster}`, status?.revision]),
  );
}
