import { join } from 'node:path';
import {
  allFinished,
  freePort,
  startAgent,
  startCluster,
  startHub,
  Teardown,
  temporaryFolder,
  type Agent,
  type Cluster,
  type Hub,
  type Release,
} from '../harness/index.js';

export interface Site extends Cluster {
  name: string;
  agent: Agent;
  /** Where its agent serves metrics, as `host:port`. */
  agentAddress: string;
}

export interface ReleasedFleet {
  /** The hub that is running now. */
  hub: Hub;
  c1: Site;
  c2: Site;
  c3: Site;
  /** Stops the hub, and starts this checkout's on the same store and port. */
  upgradeHub(): Promise<void>;
  /** Stops an agent, and starts this checkout's. That gets no token, so it cannot join anew. */
  upgradeAgent(site: Site): Promise<void>;
  stop(): Promise<void>;
}

/** A release's hub, and three real clusters with audit logs and that release's agents. The programs can be upgraded. */
export function startReleasedFleet(release: Release): Promise<ReleasedFleet> {
  return Teardown.onFailure(async (teardown) => {
    const kept = <T extends { stop(): Promise<void> }>(started: T): T => {
      teardown.add(() => started.stop());
      return started;
    };
    const folder = temporaryFolder('released');
    teardown.add(folder.remove);
    const hub = kept(await startHub({ release, dataDir: join(folder.path, 'data') }));
    const startSite = async (name: string): Promise<Site> => {
      const cluster = kept(await startCluster({ auditLog: true }));
      const agentAddress = `127.0.0.1:${await freePort()}`;
      const agent = kept(await startAgent({ release, hub, cluster, name, flags: ['--listen', agentAddress] }));
      return { ...cluster, name, agent, agentAddress };
    };
    const [c1, c2, c3] = await allFinished([startSite('c1'), startSite('c2'), startSite('c3')]);

    const fleet: ReleasedFleet = {
      hub,
      c1,
      c2,
      c3,
      upgradeHub: async () => {
        await hub.kill('SIGTERM');
        fleet.hub = kept(await startHub({ dataDir: hub.dataDir, port: hub.port }));
      },
      upgradeAgent: async (site) => {
        await site.agent.kill('SIGTERM');
        const flags = ['--listen', site.agentAddress];
        site.agent = kept(await startAgent({ hub: fleet.hub, cluster: site, name: site.name, token: '', flags }));
      },
      stop: () => teardown.run(),
    };
    return fleet;
  });
}
