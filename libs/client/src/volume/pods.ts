import { valueAt, type JsonObject, type KubeObject } from '@umbra/kube';

/** On a helper's Job and pod. */
export const HELPER_LABEL = 'umbra.dev/volume-helper';

export interface SecurityContext {
  runAsUser?: number;
  runAsGroup?: number;
  fsGroup?: number;
  supplementalGroups?: number[];
  seLinuxOptions?: { level?: string };
}

interface Container {
  name: string;
  securityContext?: SecurityContext;
  volumeMounts?: { name: string; mountPath: string; readOnly?: boolean; subPath?: string; subPathExpr?: string }[];
}

/** As much of a pod as finding a claim in it takes. */
export interface Pod {
  metadata: KubeObject['metadata'];
  spec: {
    nodeName?: string;
    containers: Container[];
    volumes?: { name: string; persistentVolumeClaim?: { claimName: string; readOnly?: boolean } }[];
    securityContext?: SecurityContext;
    tolerations?: JsonObject[];
    imagePullSecrets?: JsonObject[];
  };
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    conditions?: { type: string; status: string; message?: string }[];
    containerStatuses?: {
      name: string;
      state?: { running?: object; waiting?: { reason?: string; message?: string }; terminated?: { message?: string } };
    }[];
  };
}

export type Access = 'read' | 'write';

export const isHelper = ({ metadata }: Pod): boolean => metadata.labels?.[HELPER_LABEL] !== undefined;

export function hasAccessMode(claim: KubeObject, mode: string): boolean {
  return ((valueAt(claim, ['spec', 'accessModes']) ?? []) as string[]).includes(mode);
}

/** The pods that keep the claim's volume on a node. */
export function holdersOf(claim: string, pods: Pod[]): Pod[] {
  return pods.filter(
    ({ spec, status }) =>
      spec.nodeName !== undefined &&
      !['Succeeded', 'Failed'].includes(status?.phase ?? '') &&
      spec.volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName === claim),
  );
}

/** The user and groups of the first container that mounts the claim. */
export function identityIn({ spec }: Pod, claim: string): SecurityContext {
  const volumes = spec.volumes?.filter(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName === claim);
  const container = spec.containers.find(({ volumeMounts }) =>
    volumeMounts?.some((mount) => volumes?.some(({ name }) => name === mount.name)),
  );
  return { ...spec.securityContext, ...container?.securityContext };
}

/** The running containers that see all of the volume, with nothing else mounted inside it. */
export function wholeMountsIn(pod: Pod, claim: string, access: Access): { container: string; root: string }[] {
  // Another caller's helper may be deleted at any moment.
  if (pod.metadata.deletionTimestamp || isHelper(pod)) return [];
  const serves = (readOnly: boolean | undefined): boolean => access === 'read' || !readOnly;
  const volumes = (pod.spec.volumes ?? [])
    .filter(({ persistentVolumeClaim: source }) => source?.claimName === claim && serves(source.readOnly))
    .map(({ name }) => name);
  const rootOf = (mountPath: string): string => `/${mountPath}/`.replace(/\/+/g, '/');
  return pod.spec.containers
    .filter(({ name }) => pod.status?.containerStatuses?.find((each) => each.name === name)?.state?.running)
    .flatMap(({ name: container, volumeMounts = [] }) =>
      volumeMounts
        .filter((mount) => volumes.includes(mount.name) && serves(mount.readOnly))
        .filter((mount) => !mount.subPath && !mount.subPathExpr)
        .map(({ mountPath }) => ({ container, root: rootOf(mountPath) }))
        .filter(({ root }) => volumeMounts.filter(({ mountPath }) => rootOf(mountPath).startsWith(root)).length === 1),
    );
}
