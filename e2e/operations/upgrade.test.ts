import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  builtProgram,
  canRunRelease,
  commandLine,
  configMap,
  find,
  inClusters,
  reaches,
  RELEASES,
  until,
} from '../harness/index.js';
import { readAnswers, withoutNewerConditions } from './answers.js';
import { IDENTITY, trackChanges } from './cluster-changes.js';
import { plantOrderProbe } from './order-probe.js';
import { ADMINISTRATOR_PATHS, TENANT_PATHS } from './questions.js';
import { startReleasedFleet } from './released-fleet.js';
import { listRevisions, revisionsAreRecorded, revisionsByDelivery } from './revisions.js';
import { buildRichState, clusterOf, subscriptionOf, TEMPLATES, withValue } from './rich-state.js';
import { statusIsCurrent } from './status-pass.js';
import { ALL_STORES } from './stores.js';

const {
  plain,
  waved,
  paused,
  narrowed,
  withdrawn,
  overridden,
  adopted,
  finished,
  expired,
  divided,
  password,
  tenants,
} = TEMPLATES;
const NOTHING = { writes: [], objects: [] };

// The tests of one release are the steps of one upgrade, and each starts where the last one ended.
for (const [release, storeName] of RELEASES.flatMap((each) => Object.keys(ALL_STORES).map((name) => [each, name]))) {
  describe.runIf(await canRunRelease(release))(`an upgrade from ${release.version} on ${storeName}`, () => {
    let fleet, c1, c2, c3, tenantToken;
    const inEach = (object, read) => Promise.all([c1, c2, c3].map(async (site) => read(await find(site, object))));
    const values = (object) => inEach(object, (found) => found?.data.key);
    const shares = () => inEach(divided, (found) => found?.spec.replicas);
    const tenant = () => fleet.hub.withToken(tenantToken);
    const answers = async () => {
      await statusIsCurrent(fleet.hub);
      return [await readAnswers(fleet.hub, ADMINISTRATOR_PATHS), await readAnswers(tenant(), TENANT_PATHS)];
    };

    /** What happens in each cluster from the start of `action` until the agents of `online` have obeyed the hub. */
    let probes = 0;
    async function changesBy(action, online = [c1, c2]) {
      const agentsHaveObeyed = await plantOrderProbe(fleet.hub, `probe-${++probes}`, online);
      const trackers = await Promise.all([c1, c2, c3].map(trackChanges));
      await action();
      await agentsHaveObeyed(fleet.hub);
      return Promise.all(trackers.map((changes) => changes()));
    }

    async function expectEveryHold() {
      expect(await values(waved)).toEqual(['new', 'old', undefined]);
      expect(await values(paused)).toEqual(['new', 'old', undefined]);
      expect(await values(narrowed)).toEqual(['old', 'old', 'old']);
      expect(await values(withdrawn)).toEqual([undefined, undefined, 'old']);
      expect(await values(overridden)).toEqual(['old', 'old', undefined]);
      expect(await values(adopted)).toEqual(['old', undefined, undefined]);
      expect(await values(tenants)).toEqual(['old', undefined, undefined]);
      expect(await inEach(finished, (found) => found?.status.completionTime)).toEqual([
        expect.any(String),
        undefined,
        undefined,
      ]);
      expect(await inEach(expired, Boolean)).toEqual([false, false, false]);
      expect(await inEach(password, Boolean)).toEqual([true, true, false]);
      expect(await shares()).toEqual([3, 2, undefined]);
    }

    beforeAll(async () => {
      fleet = await startReleasedFleet(release, storeName);
      ({ c1, c2, c3 } = fleet);
      ({ tenantToken } = await buildRichState(fleet));
      await expectEveryHold();
    });
    afterAll(() => fleet?.stop());

    describe('of the hub', () => {
      it('changes nothing in any cluster, and no answer, even with a kill -9 just after its start', async () => {
        const before = await answers();
        const upgrade = async () => {
          await fleet.upgradeHub();
          await fleet.hub.kill('SIGKILL');
          await fleet.hub.restart();
          await revisionsAreRecorded(fleet.hub);
          await statusIsCurrent(fleet.hub);
        };
        expect(await changesBy(upgrade)).toEqual([NOTHING, NOTHING, NOTHING]);
        expect(withoutNewerConditions(await answers())).toMatchObject(before);
      });

      it('records what runs as Revision 1, and puts no held cluster at it', async () => {
        expect(new Set((await listRevisions(fleet.hub)).map(({ spec }) => spec.revision))).toEqual(new Set([1]));
        expect(await revisionsByDelivery(fleet.hub)).toMatchObject({
          'plain c1': 1,
          'plain c2': 1,
          'divided c1': 1,
          'divided c2': 1,
          'tenants c1': 1,
          'waved c1': 1,
          'waved c2': undefined,
          'paused c1': 1,
          'paused c2': undefined,
        });
        await expectEveryHold();
      });

      it('lets the released agents deliver an edit, which shows as their only change', async () => {
        const edit = { writes: ['patch configmaps shop/plain'], objects: ['ConfigMap shop/plain'] };
        expect(await changesBy(() => applyAll(fleet.hub, withValue(plain, 'new')))).toEqual([edit, edit, NOTHING]);
        expect(await values(plain)).toEqual(['new', 'new', 'old']);
      });

      it('lets the released agents put back what is changed in a cluster, and report it', async () => {
        await c2.client.delete(plain);
        const { metadata, data } = await until('the object to be put back', () => find(c2, plain));
        expect(data.key).toBe('new');
        await expect
          .poll(async () => (await fleet.hub.client.reports(plain)).items.map((report) => report.metadata.uid))
          .toContain(metadata.uid);
      });

      it('serves the released plugin', async () => {
        const { umbra } = commandLine(fleet.hub.kubeconfig, c1.folder, release);
        const output = async (line, options?) => (await umbra([...line.split(' '), '-n', 'shop'], options)).stdout;
        expect(await output('status')).toMatch(/Clusters: 2 of 3 ready.*shop\/waved.*wave 1 of 2/s);
        expect(await output('why cm/waved --cluster-id c2', { check: false })).toMatch(/WaitingForWave/);
        expect(await output('tree sub/divided')).toMatch(/c1.*Deployment shop\/divided.*Secret shop\/password/s);
        expect(await output('plan -f -', { input: JSON.stringify(withValue(plain, 'planned')) })).toMatch(/planned/);
        expect(await output('get cm plain --cluster-id c2 -o jsonpath={.data.key}')).toBe('new');

        const added = configMap('shop/by-plugin');
        await output('apply -f -', { input: JSON.stringify(added) });
        await output('subscribe by-plugin cm/by-plugin --cluster-selector clusters.clusternet.io/cluster-name=c2');
        await reaches(fleet.hub, subscriptionOf(added), 'Ready');
        expect(await values(added)).toEqual([undefined, 'value', undefined]);
      });

      it('serves the released client', async ({ onTestFinished }) => {
        const { Client } = await import(pathToFileURL(builtProgram('client', release)).href);
        const client = Client.fromKubeconfig({ path: fleet.hub.kubeconfig });
        onTestFinished(() => client.close());
        const added = configMap('shop/by-client');
        await applyAll({ client }, added, subscriptionOf(added, inClusters('c1')));
        const subscriptions = { apiVersion: subscriptionOf(added).apiVersion, kind: 'Subscription', namespace: 'shop' };
        for await (const { object } of client.watch(subscriptions, { fieldSelector: 'metadata.name=by-client' }))
          if (object?.status?.readyClusters === 1) break;

        const { uid } = (await c1.client.get(added)).metadata;
        expect((await client.reports(added)).items).toMatchObject([{ metadata: { uid }, data: added.data }]);
        expect((await client.cluster('c1').get(added)).metadata.uid).toBe(uid);
        expect((await client.bound(TEMPLATES.claimed)).items).toMatchObject([{ kind: 'PersistentVolume' }]);
        await client.delete(subscriptionOf(added));
        await expect.poll(() => find(c1, added)).toBeUndefined();
      });

      it('keeps a held cluster as it is through a newer Revision, and its undo', async () => {
        const twice = { writes: Array(2).fill('patch configmaps shop/waved'), objects: ['ConfigMap shop/waved'] };
        const editAndUndo = async () => {
          await applyAll(fleet.hub, withValue(waved, 'bad'));
          await expect.poll(() => values(waved)).toEqual(['bad', 'old', undefined]);
          await fleet.hub.client.undo(subscriptionOf(waved));
          await expect.poll(() => values(waved)).toEqual(['new', 'old', undefined]);
        };
        expect(await changesBy(editAndUndo)).toEqual([twice, NOTHING, NOTHING]);
        await applyAll(fleet.hub, withValue(waved, 'new'));
        await reaches(fleet.hub, subscriptionOf(waved), 'Ready', 'WaitingForWave');
      });
    });

    describe('of the agents', () => {
      it('joins no cluster anew, writes nothing, and runs no finished Job again', async () => {
        const identities = () =>
          Promise.all(
            [c1, c2].map(async (site) => {
              const { data } = await site.client.get(IDENTITY);
              return [(await fleet.hub.client.get(clusterOf(site))).metadata.uid, atob(data['tls.crt'])];
            }),
          );
        const before = await identities();
        const upgrade = () => Promise.all([c1, c2].map(fleet.upgradeAgent));
        expect(await changesBy(upgrade)).toEqual([NOTHING, NOTHING, NOTHING]);
        expect(await identities()).toEqual(before);
        await statusIsCurrent(fleet.hub);
        for (const job of [finished, expired]) await reaches(fleet.hub, job, 'Complete');
        await expectEveryHold();
      });
    });

    describe('of both', () => {
      it('delivers the pending edit when the paused cluster is resumed', async () => {
        await fleet.hub.umbra(['resume', 'paused', '-n', 'shop', '--cluster-id', 'c2']);
        await reaches(fleet.hub, subscriptionOf(paused), 'Ready');
        expect(await values(paused)).toEqual(['new', 'new', undefined]);
      });

      it('sends the next wave when the soak is over', async () => {
        await fleet.hub.client.patch(subscriptionOf(waved), { spec: { rollout: { soakSeconds: 1 } } });
        expect((await reaches(fleet.hub, subscriptionOf(waved), 'Ready')).status.rollout.done).toBe(true);
        expect(await values(waved)).toEqual(['new', 'new', undefined]);
      });

      it('ends the removal when the offline cluster returns, still with its released agent', async () => {
        await c3.agent.restart();
        await until('c3 to confirm the removal', async () => !(await find(fleet.hub, subscriptionOf(withdrawn))));
        await reaches(fleet.hub, subscriptionOf(plain), 'Ready');
        expect(await values(withdrawn)).toEqual([undefined, undefined, undefined]);
        expect(await values(plain)).toEqual(['new', 'new', 'new']);
        expect(await changesBy(() => fleet.upgradeAgent(c3), [c1, c2, c3])).toEqual([NOTHING, NOTHING, NOTHING]);
      });

      it('carries out the waiting removal when it is approved', async () => {
        expect(await values(narrowed)).toEqual(['old', 'old', 'old']);
        await fleet.hub.umbra(['approve', 'narrowed', '-n', 'shop']);
        await expect.poll(() => values(narrowed)).toEqual(['old', undefined, undefined]);
      });

      it('applies the waiting override with the next edit', async () => {
        await applyAll(fleet.hub, withValue(overridden, 'new'));
        await expect.poll(() => values(overridden)).toEqual(['new', 'local', undefined]);
      });

      it('releases the adopted object, rather than deleting it', async () => {
        const { uid, labels } = (await c1.client.get(adopted)).metadata;
        expect(labels).toHaveProperty(['umbra.dev/managed']);
        await fleet.hub.kubectl(['delete', 'subscription', 'adopted', '-n', 'shop', '--timeout=60s']);
        const { metadata, data } = await c1.client.get(adopted);
        expect([metadata.uid, metadata.labels, data]).toEqual([uid, undefined, adopted.data]);
      });

      it("delivers the tenant's edit, and only where its Grant reaches", async () => {
        const edit = { writes: ['patch configmaps team/tenants'], objects: ['ConfigMap team/tenants'] };
        expect(await changesBy(() => applyAll(tenant(), withValue(tenants, 'new')), [c1, c2, c3])).toEqual([
          edit,
          NOTHING,
          NOTHING,
        ]);
        expect((await tenant().client.cluster('c1').get(tenants)).data.key).toBe('new');
        await expect(tenant().client.cluster('c2').get(tenants)).rejects.toMatchObject({ code: 403 });
      });

      it('divides more replicas by the same weights', async () => {
        await fleet.hub.client.scale(divided, 10);
        await expect.poll(shares).toEqual([6, 4, undefined]);
      });
    });

    it('is taken back by returning to the released agents, and then restoring the backup with the release', async () => {
      const downgrade = () => Promise.all([c1, c2, c3].map(fleet.downgradeAgent));
      // A released agent cannot read a newer one's receipts, so it applies each object once more, which changes none.
      expect((await changesBy(downgrade, [c1, c2, c3])).flatMap(({ objects }) => objects)).toEqual([]);
      await fleet.downgradeHub();
      for (const site of [c1, c2, c3]) await reaches(fleet.hub, clusterOf(site), 'Ready', 'HubNotAccepted');
      expect(await values(plain)).toEqual(['new', 'new', 'new']);
      await fleet.hub.umbra(['accept', '--yes']);
      await expect.poll(() => values(plain)).toEqual(['old', 'old', 'old']);
    });
  });
}
