import { join } from 'node:path';
import { UMBRA_API } from '@umbra/api';
import { describe, it } from 'vitest';
import {
  allFinished,
  applyAll,
  canRunRelease,
  configMap,
  find,
  manifest,
  reaches,
  RELEASES,
  startAgent,
  startCluster,
  startHub,
  startRelay,
  subscription,
  Teardown,
  until,
} from '../harness/index.js';
import { trackChanges } from './cluster-changes.js';
import { revisionsAreRecorded } from './revisions.js';
import { SHARED_STORES } from './stores.js';

const release = RELEASES.find(({ version }) => version === '0.1.0')!;
const edited = (key) => configMap('default/edited', { key });
const dropped = configMap('default/dropped');
const app = subscription('default/app', [edited(''), dropped]);
const late = configMap('default/late');

// This is the order of a rolling update: a new replica is ready before any old one is stopped.
describe.runIf(await canRunRelease(release))('a released replica that is still running', () => {
  it.concurrent.for(Object.keys(SHARED_STORES))(
    'acts on nothing that is written after the upgrade, and takes no write, on %s',
    async (storeName, { expect, onTestFinished }) => {
      const teardown = new Teardown();
      onTestFinished(() => teardown.run());
      const kept = async (starting) => {
        const started = await starting;
        teardown.add(() => started.stop());
        return started;
      };
      const [store, cluster] = await allFinished([
        kept(SHARED_STORES[storeName]()),
        kept(startCluster({ controllers: false, auditLog: true })),
      ]);
      const old = await kept(startHub({ release, store: store.url }));
      const balancer = await kept(startRelay(old.url));
      await kept(startAgent({ release, hub: old, cluster, name: 'c1', flags: ['--hub', balancer.url] }));
      await applyAll(old, edited('old'), dropped, app);
      await reaches(old, app, 'Ready');
      await until("the administrator's RBAC to reach the cluster", () => old.client.cluster('c1').get(dropped));
      const changes = await trackChanges(cluster);

      const flags = ['--encryption-key-file', join(old.dataDir, 'encryption.key')];
      const hub = await kept(startHub({ store: store.url, flags }));
      await until('the released replica to say why it stops', () => old.logs().includes('stop-this-replica'));
      await expect(old.client.create(late, { timeoutMs: 2000 })).rejects.toThrow();
      // Only a leader records a Revision, so by then the released one has lost its lease.
      await revisionsAreRecorded(hub);
      await applyAll(hub, edited('new'));
      await hub.client.delete(dropped);
      await until('the second Revision', () => find(hub, manifest(UMBRA_API, 'Revision', 'default/app.2')));
      expect(await changes()).toEqual({ writes: [], objects: [] });

      balancer.redirect(hub.url);
      await expect.poll(async () => (await find(cluster, edited(''))).data.key).toBe('new');
      await expect.poll(() => find(cluster, dropped)).toBeUndefined();
      expect(await find(hub, late)).toBeUndefined();
      await expect(old.restart()).rejects.toThrow('has format 2, and this release reads up to 1');
    },
  );
});
