import type { Room } from '@umbra/api';
import { isQuantity, parseQuantity, valueAt, type Json } from '@umbra/kube';
import { textsAt, valuesAt } from './read.js';
import { named, type Link } from './traits.js';

export const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'];
const CONTAINERS = CONTAINER_LISTS.map((list) => `${list}.*`);

/** Paths that hold names: from the pod's spec, from each of its containers, and from each of its volumes. */
type References = { pod?: string[]; container?: string[]; volume?: string[] };

const REFERENCES: Record<string, References> = {
  ConfigMap: {
    container: ['env.*.valueFrom.configMapKeyRef.name', 'envFrom.*.configMapRef.name'],
    volume: ['configMap.name', 'projected.sources.*.configMap.name'],
  },
  Secret: {
    pod: ['imagePullSecrets.*.name'],
    container: ['env.*.valueFrom.secretKeyRef.name', 'envFrom.*.secretRef.name'],
    volume: [
      'secret.secretName',
      'projected.sources.*.secret.name',
      'azureFile.secretName',
      'csi.nodePublishSecretRef.name',
      ...['cephfs', 'cinder', 'flexVolume', 'iscsi', 'rbd', 'scaleIO', 'storageos'].map(
        (source) => `${source}.secretRef.name`,
      ),
    ],
  },
  ServiceAccount: { pod: ['serviceAccountName', 'serviceAccount'] },
  PersistentVolumeClaim: { volume: ['persistentVolumeClaim.claimName'] },
};

/** Every namespace of every cluster makes these for itself. */
const PROVIDED = new Set(['ServiceAccount/default', 'ConfigMap/kube-root-ca.crt']);

const namesIn = (holders: readonly Json[], paths: string[] = []): string[] =>
  holders.flatMap((holder) => paths.flatMap((path) => textsAt(holder, path)));

export function podDependencies(podSpecs: readonly Json[]): Link[] {
  if (podSpecs.length === 0) return [];
  const containers = podSpecs.flatMap((spec) => CONTAINERS.flatMap((path) => valuesAt(spec, path)));
  const volumes = podSpecs.flatMap((spec) => valuesAt(spec, 'volumes.*'));
  return Object.entries(REFERENCES).flatMap(([kind, { pod, container, volume }]) => {
    const names = [...namesIn(podSpecs, pod), ...namesIn(containers, container), ...namesIn(volumes, volume)];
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
