import { randomUUID } from 'node:crypto';
import { LABEL } from '@umbra/api';
import { numberAt } from '@umbra/interpreter';
import { timestamp, type KubeObject } from '@umbra/kube';
import { deployment } from '../../harness/index.js';

/** The defaults are spelt out, so that a report is as large as a real cluster's would be. */
export function simulatedTemplate(index: number, release = 0): KubeObject {
  return deployment(`fleet/app-${index}`, {
    replicas: 2,
    spec: {
      progressDeadlineSeconds: 600,
      revisionHistoryLimit: 10,
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: '25%' } },
    },
    pod: {
      dnsPolicy: 'ClusterFirst',
      restartPolicy: 'Always',
      schedulerName: 'default-scheduler',
      securityContext: {},
    },
    container: {
      env: [{ name: 'RELEASE', value: String(release) }],
      imagePullPolicy: 'IfNotPresent',
      resources: { requests: { cpu: '100m', memory: '64Mi' } },
      terminationMessagePath: '/dev/termination-log',
      terminationMessagePolicy: 'File',
    },
  });
}

/** What a simulated agent reports of an ordered Deployment: that it has rolled out at once. */
export function running(ordered: KubeObject, before: { uid?: string; version?: string } | undefined): KubeObject {
  const generation = Number(before?.version ?? 0) + 1;
  const now = timestamp();
  const replicas = numberAt(ordered, 'spec.replicas');
  const holds = { status: 'True', lastUpdateTime: now, lastTransitionTime: now };
  const progressed = `ReplicaSet "${ordered.metadata.name}-5d8f7c9b64" has successfully progressed.`;
  return {
    ...ordered,
    metadata: {
      ...ordered.metadata,
      uid: before?.uid ?? randomUUID(),
      resourceVersion: String(generation),
      generation,
      creationTimestamp: now,
      labels: { [LABEL.managed]: 'true' },
      annotations: { 'deployment.kubernetes.io/revision': String(generation) },
    },
    status: {
      observedGeneration: generation,
      replicas,
      updatedReplicas: replicas,
      readyReplicas: replicas,
      availableReplicas: replicas,
      conditions: [
        {
          type: 'Available',
          ...holds,
          reason: 'MinimumReplicasAvailable',
          message: 'Deployment has minimum availability.',
        },
        { type: 'Progressing', ...holds, reason: 'NewReplicaSetAvailable', message: progressed },
      ],
    },
  };
}
