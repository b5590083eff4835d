import { randomInt, randomUUID } from 'node:crypto';
import { LABEL } from '@umbra/api';
import { numberAt } from '@umbra/interpreter';
import { objectOrEmpty, timestamp, type KubeObject } from '@umbra/kube';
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

/** A Service whose addresses differ in every cluster. */
export function simulatedService(index: number): KubeObject {
  const spec = {
    type: 'LoadBalancer',
    selector: { app: `app-${index - 1}` },
    ports: [{ port: 80, protocol: 'TCP', targetPort: 8080 }],
  };
  return { apiVersion: 'v1', kind: 'Service', metadata: { namespace: 'fleet', name: `app-${index}` }, spec };
}

const someAddress = (): string => `10.${randomInt(256)}.${randomInt(256)}.${randomInt(256)}`;

/** What tells one simulated cluster's reports from another's, besides UIDs and addresses. */
export type Quirks = { firstVersion: number; clockErrorMs: number };

export const someQuirks = (): Quirks => ({ firstVersion: randomInt(1e9), clockErrorMs: randomInt(-60_000, 60_000) });

/** What a simulated agent reports of an ordered object: that it has rolled out at once, or has been given addresses. */
export function running(
  ordered: KubeObject,
  before: { uid?: string; version?: string } | undefined,
  { firstVersion, clockErrorMs }: Quirks,
): KubeObject {
  const version = Number(before?.version ?? firstVersion) + 1;
  const generation = version - firstVersion;
  const now = timestamp(Date.now() + clockErrorMs);
  const metadata = {
    ...ordered.metadata,
    uid: before?.uid ?? randomUUID(),
    resourceVersion: String(version),
    creationTimestamp: now,
    labels: { [LABEL.managed]: 'true' },
  };
  if (ordered.kind === 'Service') {
    const clusterIP = someAddress();
    const spec = {
      ...objectOrEmpty(ordered.spec),
      clusterIP,
      clusterIPs: [clusterIP],
      ipFamilies: ['IPv4'],
      ipFamilyPolicy: 'SingleStack',
      sessionAffinity: 'None',
      externalTrafficPolicy: 'Cluster',
      internalTrafficPolicy: 'Cluster',
    };
    return {
      ...ordered,
      metadata,
      spec,
      status: { loadBalancer: { ingress: [{ ip: someAddress(), ipMode: 'VIP' }] } },
    };
  }
  const replicas = numberAt(ordered, 'spec.replicas');
  const holds = { status: 'True', lastUpdateTime: now, lastTransitionTime: now };
  const progressed = `ReplicaSet "${ordered.metadata.name}-5d8f7c9b64" has successfully progressed.`;
  return {
    ...ordered,
    metadata: { ...metadata, generation, annotations: { 'deployment.kubernetes.io/revision': String(generation) } },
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
