import type { JsonObject, KubeObject } from '@umbra/kube';
import { hasAccessMode, HELPER_LABEL, identityIn, isHelper, type Access, type Pod } from './pods.js';
import type { VolumeOptions } from './types.js';

export const DEFAULT_IMAGE = 'docker.io/library/busybox:1.37';
export const HELPER_MOUNT = { container: 'files', root: '/volume' };
/** How long a helper outlives the last word from its caller. */
export const LEASE_SECONDS = 60;
/** The `nonroot` of distroless images. */
const DEFAULT_USER = 65_532;

/** Waits to be stopped, and then lets each copy remove its staging directory. */
const IDLE = `
trap 'kill -HUP -1; while kill -0 -1; do sleep 0.1; done; exit 0' TERM
while :; do sleep 3600 & wait; done`;

export interface HelperPlan {
  claim: KubeObject;
  /** The pods that have the volume on their node. */
  holders: Pod[];
  access: Access;
  options: VolumeOptions;
}

export function userOf({ claim, holders, options }: HelperPlan): { user: number; group: number } {
  const holder = holders.find((pod) => !isHelper(pod));
  const { runAsUser, runAsGroup } = holder ? identityIn(holder, claim.metadata.name) : {};
  if (options.runAs) return { user: options.runAs.user, group: options.runAs.group ?? options.runAs.user };
  // Root is never taken unasked.
  return runAsUser ? { user: runAsUser, group: runAsGroup ?? runAsUser } : { user: DEFAULT_USER, group: DEFAULT_USER };
}

/**
 * A Job for one pod that mounts the claim. The caller keeps moving its deadline on. If the caller dies or is cut off,
 * the deadline passes, and the cluster deletes the pod and then the Job.
 */
export function helperJob(name: string, plan: HelperPlan): KubeObject {
  const { claim, holders, access, options } = plan;
  const { name: claimName, namespace } = claim.metadata;
  const holder = holders.find((pod) => !isHelper(pod)) ?? holders[0];
  const { fsGroup, supplementalGroups = [], seLinuxOptions } = holder ? identityIn(holder, claimName) : {};
  const { user, group } = userOf(plan);
  const isWritable = ['ReadWriteOnce', 'ReadWriteOncePod', 'ReadWriteMany'].some((mode) => hasAccessMode(claim, mode));
  const isOnOneNode = isWritable && !hasAccessMode(claim, 'ReadWriteMany');
  const labels = { [HELPER_LABEL]: 'true' };
  const container = {
    name: HELPER_MOUNT.container,
    image: options.image ?? DEFAULT_IMAGE,
    command: ['sh', '-c', IDLE],
    volumeMounts: [{ name: 'volume', mountPath: HELPER_MOUNT.root, readOnly: access === 'read' }],
    // A namespace with a quota refuses a pod that states none.
    resources: { requests: { cpu: '10m', memory: '32Mi' }, limits: { cpu: '1', memory: '256Mi' } },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      // Without these, root can neither read nor replace another user's files.
      capabilities: { drop: ['ALL'], add: user === 0 ? ['CHOWN', 'DAC_OVERRIDE', 'FOWNER'] : undefined },
    },
  };
  const spec = {
    containers: [container],
    volumes: [{ name: 'volume', persistentVolumeClaim: { claimName, readOnly: !isWritable } }],
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 10,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    affinity: holder?.spec.nodeName && isOnOneNode ? onNode(holder.spec.nodeName) : undefined,
    tolerations: holder?.spec.tolerations,
    imagePullSecrets: holder?.spec.imagePullSecrets,
    securityContext: {
      runAsUser: user,
      runAsGroup: group,
      runAsNonRoot: user !== 0,
      // As our own fsGroup, the holder's would have the kubelet change the mode of files that are in use.
      supplementalGroups: fsGroup === undefined ? supplementalGroups : [...supplementalGroups, fsGroup],
      fsGroup: options.fsGroup,
      // With another level, the volume would be relabelled and its holder locked out.
      seLinuxOptions: seLinuxOptions?.level ? { level: seLinuxOptions.level } : undefined,
      seccompProfile: { type: 'RuntimeDefault' },
    },
  };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { namespace, name, labels },
    spec: {
      activeDeadlineSeconds: LEASE_SECONDS,
      ttlSecondsAfterFinished: 0,
      backoffLimit: 0,
      template: { metadata: { labels }, spec },
    },
  };
}

/** Setting `nodeName` would bypass the scheduler, which is what binds a claim that waits for its first consumer. */
function onNode(name: string): JsonObject {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] }];
  return { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
}
