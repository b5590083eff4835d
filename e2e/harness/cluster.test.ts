import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { valueAt } from '@umbra/kube';
import { expect, it, onTestFinished } from 'vitest';
import { BUSYBOX_IMAGE, canRunPods, provisionVolumes, startCluster, until } from './index.js';

function commandLinesWith(text: string): string[] {
  const read = (pid: string): string =>
    existsSync(`/proc/${pid}`) ? readFileSync(`/proc/${pid}/cmdline`, 'utf8') : '';
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.map(read).filter((line) => line.includes(text));
}

it.runIf(canRunPods())('runs a pod on a provisioned volume, and leaves no process, mount or file behind', async () => {
  const cluster = await startCluster({ nodes: true, auditLog: true });
  onTestFinished(() => cluster.stop());
  const { client } = cluster;
  await provisionVolumes(cluster);
  const claim = await client.create({
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: 'data' },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } },
  });
  const pod = await client.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'writer' },
    spec: {
      containers: [
        {
          name: 'main',
          image: BUSYBOX_IMAGE,
          command: ['sleep', '424242'],
          volumeMounts: [{ name: 'data', mountPath: '/data' }],
        },
      ],
      volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
    },
  });
  await until('the pod to run', async () => valueAt(await client.get(pod), ['status', 'phase']) === 'Running');
  await cluster.kubectl(['exec', 'writer', '--', 'touch', '/data/proof']);
  expect(existsSync(`${cluster.folder}/volumes/pvc-${claim.metadata.uid}/proof`)).toBe(true);
  expect(cluster.auditEvents().some(({ objectRef }) => objectRef?.subresource === 'exec')).toBe(true);
  expect(commandLinesWith('424242')).toHaveLength(1);

  await cluster.stop();
  expect(existsSync(cluster.folder)).toBe(false);
  expect(readFileSync('/proc/self/mounts', 'utf8')).not.toContain(cluster.folder);
  await expect.poll(() => [cluster.folder, '424242'].flatMap(commandLinesWith), { timeout: 10_000 }).toEqual([]);
});
