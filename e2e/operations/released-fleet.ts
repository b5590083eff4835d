import { join } from 'node:path';
import {
  allFinished,
  builtProgram,
  freePort,
  run,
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
import { ALL_STORES } from './stores.js';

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
  /** Takes a backup, stops the hub, and starts this checkout's on the same store and port. */
  upgradeHub(): Promise<void>;
  /** Stops an agent, and starts this checkout's. That gets no token, so it cannot join anew. */
  upgradeAgent(site: Site): Promise<void>;
  /** Stops an agent, and starts the release's again. */
  downgradeAgent(site: Site): Promise<void>;
  /** Stops the hub, and starts the release's on the backup, in a new SQLite store. */
  downgradeHub(): Promise<void>;
  stop(): Promise<void>;
}

/** A release's hub, and three real clusters with audit logs and that release's agents. The programs can be upgraded. */
export function startReleasedFleet(release: Release, storeName = 'SQLite'): Promise<ReleasedFleet> {
  return Teardown.onFailure(async (teardown) => {
    const kept = <T extends { stop(): Promise<void> }>(started: T): T => {
      teardown.add(() => started.stop());
      return started;
    };
    const folder = temporaryFolder('released');
    teardown.add(folder.remove);
    const startStore = ALL_STORES[storeName];
    if (!startStore) throw new Error(`choose a store from ${Object.keys(ALL_STORES).join(', ')}`);
    const { url: store } = kept(await startStore());
    const hub = kept(await startHub({ release, store, dataDir: join(folder.path, 'data') }));
    const startSite = async (name: string): Promise<Site> => {
      const cluster = kept(await startCluster({ auditLog: true }));
      const agentAddress = `127.0.0.1:${await freePort()}`;
      const agent = kept(await startAgent({ release, hub, cluster, name, flags: ['--listen', agentAddress] }));
      return { ...cluster, name, agent, agentAddress };
    };
    const [c1, c2, c3] = await allFinished([startSite('c1'), startSite('c2'), startSite('c3')]);

    const backup = join(folder.path, 'hub.backup');
    const command = (...args: string[]): Promise<unknown> =>
      run(process.execPath, [builtProgram('umbra-hub', release), ...args]);
    const replaceAgent = async (site: Site, by?: Release): Promise<void> => {
      await site.agent.kill('SIGTERM');
      const flags = ['--listen', site.agentAddress];
      site.agent = kept(
        await startAgent({ release: by, hub: fleet.hub, cluster: site, name: site.name, token: '', flags }),
      );
    };

    const fleet: ReleasedFleet = {
      hub,
      c1,
      c2,
      c3,
      upgradeHub: async () => {
        await command('backup', backup, '--data-dir', hub.dataDir, ...(store ? ['--store', store] : []));
        await hub.kill('SIGTERM');
        fleet.hub = kept(await startHub({ store, dataDir: hub.dataDir, port: hub.port }));
      },
      upgradeAgent: (site) => replaceAgent(site),
      downgradeAgent: (site) => replaceAgent(site, release),
      downgradeHub: async () => {
        await fleet.hub.kill('SIGTERM');
        const dataDir = join(folder.path, 'restored');
        const flags = ['--encryption-key-file', join(hub.dataDir, 'encryption.key')];
        await command('restore', backup, '--data-dir', dataDir, ...flags);
        fleet.hub = kept(await startHub({ release, dataDir, port: hub.port, flags }));
      },
      stop: () => teardown.run(),
    };
    return fleet;
  });
}
