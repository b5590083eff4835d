import { join } from 'node:path';
import {
  startAgent,
  startCluster,
  startHub,
  startRelay,
  writeKubeconfig,
  type Agent,
  type Cluster,
  type Hub,
  type Relay,
} from '../harness/index.js';
import { allFinished, Teardown } from '../harness/teardown.js';

export type Site = Cluster & { name: string; agent: Agent; toHub: Relay; toApiServer: Relay };
export type Rig = { hub: Hub; sites: Site[]; stop(): Promise<void> };

/** Short, so that some stalls are noticed and others are not. */
const KEEP_ALIVE = ['--keep-alive', '400ms'];

/** A hub and two clusters, with a breakable path on each side of each agent. */
export function startRig(): Promise<Rig> {
  return Teardown.onFailure(async (teardown) => {
    const kept = <T extends { stop(): Promise<void> }>(started: T): T => {
      teardown.add(() => started.stop());
      return started;
    };
    const hub = kept(await startHub({ flags: KEEP_ALIVE }));
    const sites = await allFinished(
      ['c1', 'c2'].map(async (name): Promise<Site> => {
        const cluster = kept(await startCluster());
        const [toHub, toApiServer] = [kept(await startRelay(hub.url)), kept(await startRelay(cluster.server))];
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
    return { hub, sites, stop: () => teardown.run() };
  });
}
