import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  canRunPods,
  CLAIM_SPEC,
  deployment,
  find,
  grant,
  logIn,
  manifest,
  namespace,
  podTemplate,
  reaches,
  startFleet,
  until,
  workload,
} from '../harness/index.js';
import { Sender } from './sender.js';

describe.runIf(canRunPods())('with real pods', () => {
  let fleet, hub, c1, sender;
  const job = (path, script = 'true', spec?) =>
    manifest('batch/v1', 'Job', path, {
      spec: { backoffLimit: 0, template: podTemplate('job', { script, pod: { restartPolicy: 'Never' } }), ...spec },
    });
  const runsOf = (name) =>
    c1
      .auditEvents()
      .filter(
        ({ objectRef, responseStatus }) =>
          objectRef?.resource === 'jobs' && objectRef.name === name && responseStatus?.code === 201,
      ).length;

  beforeAll(async () => {
    fleet = await startFleet({ clusters: 1, nodes: true, auditLog: true });
    ({
      hub,
      clusters: [c1],
    } = fleet);
    sender = new Sender(hub);
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await applyAll(hub, namespace('strict'), namespace('full'));
    await applyAll(c1, manifest('v1', 'Namespace', 'strict', { metadata: { labels } }), namespace('full'));
    await applyAll(c1, manifest('v1', 'ResourceQuota', 'full/none', { spec: { hard: { pods: '0' } } }));
  });
  afterAll(() => fleet?.stop());

  describe('a cause', () => {
    const fromSecret = { envFrom: [{ secretRef: { name: 'absent' } }] };
    const mounting = { volumes: [{ name: 'v', secret: { secretName: 'unmade' } }] };
    const CASES = [
      [
        'image',
        deployment('default/image', { container: { image: 'localhost/absent:1' } }),
        /container main cannot pull the image localhost\/absent:1/,
      ],
      ['crash', deployment('default/crash', { script: 'exit 3' }), /container main keeps crashing, with exit code 3/],
      ['variables', workload('DaemonSet', 'default/variables', { container: fromSecret }), /secret "absent" not found/],
      [
        'volume',
        deployment('default/volume', { pod: mounting, container: { volumeMounts: [{ name: 'v', mountPath: '/v' }] } }),
        /secret "unmade" not found/,
      ],
      [
        'nowhere',
        workload('StatefulSet', 'default/nowhere', { pod: { nodeSelector: { nowhere: 'true' } } }),
        /cannot be scheduled: .*node affinity\/selector/,
      ],
      ['quota', job('full/quota'), /exceeded quota: none/],
      ['security', deployment('strict/security'), /violates PodSecurity "restricted/],
      ['stateful-security', workload('StatefulSet', 'strict/stateful'), /violates PodSecurity "restricted/],
      ['failed', job('default/failed', 'exit 7'), /container main ended with exit code 7/],
      [
        'class',
        manifest('v1', 'PersistentVolumeClaim', 'default/class', { spec: { ...CLAIM_SPEC, storageClassName: 'gold' } }),
        /ProvisioningFailed: storageclass.* "gold" not found/,
      ],
    ];
    beforeAll(async () => {
      for (const [name, object] of CASES) await sender.send(name, [object]);
    });

    it.concurrent.each(CASES)('is in the Delivery: %s', async (name, _object, cause) => {
      expect(await sender.says(name, cause)).not.toContain('\n');
    });

    it('is in why, tree and status, but only for those with rights in the cluster', async () => {
      await applyAll(hub, grant('outsider', 'outsider', { role: 'view', namespaces: ['default'] }));
      const outsider = await logIn(hub, 'outsider');
      for (const command of ['why deploy/crash --cluster-id c1', 'tree sub/crash', 'status']) {
        const output = async ({ umbra }) => (await umbra(command.split(' '), { check: false })).stdout;
        expect(await output(hub), command).toMatch(/exit code 3/);
        expect(await output(outsider), command).not.toMatch(/exit code/);
      }
      const { stdout } = await outsider.kubectl(['get', 'deliveries,subscriptions,deployments,events', '-o', 'json']);
      expect(stdout).toContain('crash');
      expect(stdout).not.toMatch(/exit code/);
      expect((await hub.client.list({ apiVersion: 'v1', kind: 'Pod' })).items).toEqual([]);
    });

    it('is none for a claim that waits for its first pod, which is at rest across a restart', async () => {
      const lazy = manifest('storage.k8s.io/v1', 'StorageClass', 'lazy', {
        provisioner: 'example.com/none',
        volumeBindingMode: 'WaitForFirstConsumer',
      });
      const spec = { ...CLAIM_SPEC, storageClassName: 'lazy' };
      await sender.send('lazy', [lazy, manifest('v1', 'PersistentVolumeClaim', 'default/lazy', { spec })]);
      await sender.reaches('lazy', 'Ready');
      await c1.agent.restart();
      await sender.catchUp();
      expect(await sender.problems('lazy')).toBe('');
    });

    it('goes when it is mended', async () => {
      await applyAll(c1, manifest('v1', 'Secret', 'default/absent'));
      await sender.reaches('variables', 'Ready');
      expect(await sender.problems('variables')).toBe('');
      for (const [name] of CASES) await sender.unsubscribe(name);
    });
  });

  describe('a finished Job', () => {
    it('runs again when its template is made again while the agent is away', async () => {
      const [same, changed] = [job('default/same'), job('default/changed')];
      await sender.send('remade', [same, changed]);
      await sender.reaches('remade', 'Ready');
      await c1.agent.kill();
      for (const object of [same, changed]) await hub.client.delete(object);
      await applyAll(hub, same, job('default/changed', 'echo changed'));
      await c1.agent.restart();
      await expect.poll(() => [runsOf('same'), runsOf('changed')]).toEqual([2, 2]);
      for (const object of [same, changed]) await reaches(hub, object, 'Complete');
      await c1.agent.restart();
      await sender.catchUp();
      expect([runsOf('same'), runsOf('changed')]).toEqual([2, 2]);
    });

    it('does not run again when its cluster leaves the Subscription and returns', async () => {
      const jobs = [job('default/stays'), job('default/expires', 'true', { ttlSecondsAfterFinished: 0 })];
      const taint = (taints) => hub.client.patch(manifest('umbra.dev/v1alpha1', 'Cluster', 'c1'), { spec: { taints } });
      await sender.send('tainted', jobs);
      await sender.reaches('tainted', 'Ready');
      await taint([{ key: 'drain', effect: 'NoExecute' }]);
      const delivery = manifest('umbra.dev/v1alpha1', 'Delivery', 'default/tainted.c1');
      await until('the cluster to be left', async () => !(await find(hub, delivery)));
      expect(await find(c1, jobs[0])).toBeUndefined();
      await c1.agent.restart();
      await taint(null);
      await until('the cluster to be back', () => find(hub, delivery));
      await sender.reaches('tainted', 'Ready');
      for (const object of jobs) await reaches(hub, object, 'Complete');
      expect([runsOf('stays'), runsOf('expires')]).toEqual([1, 1]);
    });
  });
});
