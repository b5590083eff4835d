import type { Client } from '@umbra/client';
import { textAt } from '@umbra/interpreter';
import type { KubeObject } from '@umbra/kube';
import {
  applyAll,
  configMap,
  namespace,
  reaches,
  startFleet,
  subscription,
  until,
  type Fleet,
  type FleetOptions,
} from '../harness/index.js';
import type { Teardown } from '../harness/teardown.js';
import type { Sides } from './timing.js';

/** Each side of a comparison writes to the namespace of its own name. */
export const SIDES = ['hub', 'direct'] as const;

export const EVERY_CONFIG_MAP = subscription('hub/all', [{ apiVersion: 'v1', kind: 'ConfigMap' }]);

export const kilobyte = (path: string, mark = ''): KubeObject => configMap(path, { mark, filler: 'x'.repeat(1024) });

/** A hub and real clusters, named c1 and so on. They have no controller manager, whose watches would slow direct writes. */
export async function startRig(teardown: Teardown, options: FleetOptions): Promise<Fleet> {
  const fleet = await startFleet({ controllers: false, ...options });
  teardown.add(() => fleet.stop());
  for (const site of [fleet.hub, ...fleet.clusters]) await applyAll(site, ...SIDES.map(namespace));
  return fleet;
}

/** Sends every cluster the hub's ConfigMaps, and gives whom each side must write to for all clusters to get one. */
export async function subscribe({ hub, clusters }: Fleet): Promise<Sides<Client[]>> {
  await applyAll(hub, kilobyte('hub/first'), EVERY_CONFIG_MAP);
  await reaches(hub, EVERY_CONFIG_MAP, 'Ready');
  return { hub: [hub.client], direct: clusters.map(({ client }) => client) };
}

/** The way to the first cluster, through the proxy and directly, once the administrator's RBAC has reached it. */
export async function waysIn(fleet: Fleet): Promise<Sides<Client>> {
  const proxied = fleet.hub.client.cluster('c1');
  await until('the proxy', () => proxied.get(namespace('direct')));
  return { hub: proxied, direct: fleet.cluster('c1').client };
}

/** Resolves once the clusters' watches have together shown `each` ConfigMaps with that mark for each cluster. */
export type Arrival = (mark: string, each: number) => Promise<void>;

const ARRIVAL_TIMEOUT_MS = 120_000;

/** Watches ConfigMaps in every cluster. One arrival is awaited at a time. */
export async function watchArrivals({ clusters }: Fleet, teardown: Teardown): Promise<Arrival> {
  const stop = new AbortController();
  teardown.add(() => stop.abort());
  let onSeen: (cluster: string, object: KubeObject) => void = () => undefined;
  let synced = 0;
  const follow = async (cluster: string, client: Client, side: string): Promise<void> => {
    for await (const event of client.watch(
      { apiVersion: 'v1', kind: 'ConfigMap', namespace: side },
      { signal: stop.signal },
    )) {
      if (event.type === 'SYNCED') synced++;
      else if (event.type !== 'RESYNC') onSeen(cluster, event.object);
    }
  };
  for (const { name, client } of clusters) for (const side of SIDES) void follow(name, client, side);
  await until('the watches', () => synced === clusters.length * SIDES.length);

  return (mark, each) =>
    new Promise((resolve, reject) => {
      const seen = new Set<string>();
      const timer = setTimeout(() => reject(new Error(`only ${seen.size} of ${mark} arrived`)), ARRIVAL_TIMEOUT_MS);
      onSeen = (cluster, object) => {
        if (textAt(object, 'data.mark') === mark) seen.add(`${cluster}/${object.metadata.name}`);
        if (seen.size < each * clusters.length) return;
        clearTimeout(timer);
        resolve();
      };
    });
}
