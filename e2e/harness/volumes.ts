import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@umbra/client';
import { hasCode, messageOf, valueAt, type KubeObject } from '@umbra/kube';
import type { Cluster } from './cluster.js';
import { until } from './until.js';

/** The default class of a cluster that `provisionVolumes` serves. */
export const STORAGE_CLASS = 'standard';

const PROVISIONER = 'test.umbra.dev/host-path';
/** Old clusters write only the beta name. */
const ASKED_OF = ['volume.kubernetes.io/storage-provisioner', 'volume.beta.kubernetes.io/storage-provisioner'];
const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';

/**
 * Acts as the cluster's storage provisioner until it stops: it makes a host-path volume for each claim of the default
 * class, and deletes those that are released. Kubernetes' own controller does the binding.
 */
export async function provisionVolumes(cluster: Cluster): Promise<void> {
  const { client, folder } = cluster;
  const metadata = { name: STORAGE_CLASS, annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } };
  await client.create({ apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', metadata, provisioner: PROVISIONER });

  const stopping = new AbortController();
  const { signal } = stopping;
  const loops = Promise.all([
    onEach({ client, signal }, 'PersistentVolumeClaim', async (claim) => {
      const isOurs = ASKED_OF.some((name) => claim.metadata.annotations?.[name] === PROVISIONER);
      if (!isOurs || valueAt(claim, ['spec', 'volumeName'])) return;
      const path = join(folder, 'volumes', `pvc-${claim.metadata.uid}`);
      mkdirSync(path, { recursive: true });
      // A host path ignores fsGroup, so provisioners of them let every user write.
      chmodSync(path, 0o777);
      await client.create(volumeFor(claim, path), { signal });
    }),
    onEach({ client, signal }, 'PersistentVolume', async (volume) => {
      const isOurs = volume.metadata.annotations?.[PROVISIONED_BY] === PROVISIONER;
      const isDisposable = valueAt(volume, ['spec', 'persistentVolumeReclaimPolicy']) === 'Delete';
      if (isOurs && isDisposable && valueAt(volume, ['status', 'phase']) === 'Released')
        await client.delete(volume, { signal });
    }),
  ]).catch((error: unknown) => {
    if (!signal.aborted) console.error(`the volume provisioner stopped: ${messageOf(error)}`);
  });
  cluster.beforeStop(() => {
    stopping.abort();
    return loops;
  });
}

async function onEach(
  { client, signal }: { client: Client; signal: AbortSignal },
  kind: string,
  act: (object: KubeObject) => Promise<void>,
): Promise<void> {
  for await (const event of client.watch({ apiVersion: 'v1', kind }, { signal })) {
    if (event.type !== 'ADDED' && event.type !== 'MODIFIED') continue;
    const attempt = async (): Promise<true> => {
      await act(event.object).catch((error: unknown) => {
        if (!hasCode(error, 409) && !hasCode(error, 404)) throw error;
      });
      return true;
    };
    await until(`${kind} ${event.object.metadata.name} to be dealt with`, attempt, { signal });
  }
}

function volumeFor(claim: KubeObject, path: string): KubeObject {
  const { namespace, name, uid } = claim.metadata;
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: PROVISIONER } },
    spec: {
      claimRef: { apiVersion: claim.apiVersion, kind: claim.kind, namespace, name, uid },
      capacity: valueAt(claim, ['spec', 'resources', 'requests']),
      accessModes: valueAt(claim, ['spec', 'accessModes']),
      storageClassName: valueAt(claim, ['spec', 'storageClassName']),
      persistentVolumeReclaimPolicy: 'Delete',
      hostPath: { path, type: 'DirectoryOrCreate' },
    },
  };
}
