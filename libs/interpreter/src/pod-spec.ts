import type { Room } from '@umbra/api';
import { isQuantity, parseQuantity, valueAt, type Json } from '@umbra/kube';
import { textsAt, valuesAt } from './read.js';
import { named, type Link } from './traits.js';

export const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'];

const inContainers = (...paths: string[]): string[] =>
  CONTAINER_LISTS.flatMap((list) => paths.map((path) => `${list}.*.${path}`));
const inVolumes = (...paths: string[]): string[] => paths.map((path) => `volumes.*.${path}`);

const REFERENCES: Record<string, string[]> = {
  ConfigMap: [
    ...inContainers('env.*.valueFrom.configMapKeyRef.name', 'envFrom.*.configMapRef.name'),
    ...inVolumes('configMap.name', 'projected.sources.*.configMap.name'),
  ],
  Secret: [
    'imagePullSecrets.*.name',
    ...inContainers('env.*.valueFrom.secretKeyRef.name', 'envFrom.*.secretRef.name'),
    ...inVolumes(
      'secret.secretName',
      'projected.sources.*.secret.name',
      'azureFile.secretName',
      'csi.nodePublishSecretRef.name',
    ),
    ...inVolumes(
      ...['cephfs', 'cinder', 'flexVolume', 'iscsi', 'rbd', 'scaleIO', 'storageos'].map(
        (source) => `${source}.secretRef.name`,
      ),
    ),
  ],
  ServiceAccount: ['serviceAccountName', 'serviceAccount'],
  PersistentVolumeClaim: inVolumes('persistentVolumeClaim.claimName'),
};

/** Every namespace of every cluster makes these for itself. */
const PROVIDED = new Set(['ServiceAccount/default', 'ConfigMap/kube-root-ca.crt']);

export function podDependencies(podSpecs: readonly Json[]): Link[] {
  if (podSpecs.length === 0) return [];
  return Object.entries(REFERENCES).flatMap(([kind, paths]) => {
    const names = podSpecs.flatMap((spec) => paths.flatMap((path) => textsAt(spec, path)));
    return named(
      'v1',
      kind,
      names.filter((name) => !PROVIDED.has(`${kind}/${name}`)),
    );
  });
}

export function amountOf(quantity: Json | undefined): number {
  return typeof quantity === 'number' || (typeof quantity === 'string' && isQuantity(quantity))
    ? parseQuantity(quantity)
    : 0;
}

function requested(podSpec: Json, resource: string): number {
  const of = (holder: Json): number =>
    amountOf(
      valueAt(holder, ['resources', 'requests', resource]) ?? valueAt(holder, ['resources', 'limits', resource]),
    );
  let running = 0;
  let peak = 0;
  for (const container of valuesAt(podSpec, 'initContainers.*')) {
    if (valueAt(container, ['restartPolicy']) === 'Always') running += of(container);
    else peak = Math.max(peak, running + of(container));
  }
  for (const container of valuesAt(podSpec, 'containers.*')) running += of(container);
  return Math.max(of(podSpec), running, peak) + amountOf(valueAt(podSpec, ['overhead', resource]));
}

/** What the scheduler sets aside for one such pod. */
export function podRequests(podSpec: Json): Room {
  return { cpu: requested(podSpec, 'cpu'), memory: requested(podSpec, 'memory'), pods: 1 };
}
