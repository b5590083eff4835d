import { join } from 'node:path';
import {
  startAgent,
  startCluster,
  startHub,
  startPostgres,
  startRelay,
  writeKubeconfig,
  type Agent,
  type Cluster,
  type Hub,
  type Relay,
} from '../harness/index.js';
import { allFinished, Teardown } from '../harness/teardown.js';

export type Site = Cluster & { name: string; agent: Agent; toHub: Relay; toApiServer: Relay };
/** Users talk to `hub`, which is the first of the replicas. */
export type Rig = { hub: Hub; replicas: Hub[]; sites: Site[]; stop(): Promise<void> };

/** Short, so that some stalls are noticed and others are not. */
const KEEP_ALIVE = ['--keep-alive', '400ms'];
/** Replicas divide the status of these two clusters as they would a large fleet's. */
const HUB_FLAGS = [...KEEP_ALIVE, '--divide-status-from', '1'];

/** A hub and two clusters, with a breakable path on each side of each agent. Several replicas share PostgreSQL. */
export function startRig(replicaCount = 1): Promise<Rig> {
  return Teardown.onFailure(async (teardown) => {
    const kept = <T extends { stop(): Promise<void> }>(started: T): T => {
      teardown.add(() => started.stop());
      return started;
    };
    const store = replicaCount > 1 ? kept(await startPostgres()).url : undefined;
    const hub = kept(await startHub({ store, flags: HUB_FLAGS }));
    const flags = [...HUB_FLAGS, '--encryption-key-file', join(hub.dataDir, 'encryption.key')];
    const others: Hub[] = [];
    while (others.length < replicaCount - 1) others.push(kept(await startHub({ store, flags })));
    const otherUrls = others.map(({ url }) => url);
    const sites = await allFinished(
      ['c1', 'c2'].map(async (name): Promise<Site> => {
        const cluster = kept(await startCluster());
        const [toHub, toApiServer] = [
          kept(await startRelay(hub.url, otherUrls)),
          kept(await startRelay(cluster.server)),
        ];
        const user = {
          'client-certificate': join(cluster.folder, 'admin.crt'),
          'client-key': join(cluster.folder, 'admin.key'),
        };
        const kubeconfig = writeKubeconfig(join(cluster.folder, 'relayed'), {
          server: toApiServer.url,
          caFile: cluster.caFile,
          user,
        });
        const agent = kept(
          await startAgent({
            hub,
            cluster: { ...cluster, kubeconfig },
            name,
            flags: ['--hub', toHub.url, ...KEEP_ALIVE],
          }),
        );
        return { ...cluster, name, agent, toHub, toApiServer };
      }),
    );
    return { hub, replicas: [hub, ...others], sites, stop: () => teardown.run() };
  });
}
