import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { MAX_CAUSE_CHARS } from '../health/health.js';
import { isObserved } from '../health/judge.js';
import { Interpreters } from '../interpreters.js';
import { projectRules } from './index.js';

const bundled = new Interpreters([]);
const ERROR = 'what went wrong';

/** Conditions, each as `Type=Status` or `Type=Status/Reason`. One that ends in `!` carries the error. */
function having(...conditions) {
  return {
    conditions: conditions.map((text) => {
      const [, type, status, reason, error] = /^(.+)=(\w+)\/?(\w+)?(!)?$/.exec(text);
      return { type, status, reason, message: error && ERROR };
    }),
  };
}

const READY = having('Ready=True');
const parents = (...conditions) => ({ parents: [{ parentRef: { name: 'edge' }, ...having(...conditions) }] });
const SERVING = having('Accepted=True', 'Programmed=True');
const POSTGRES_UP = { phase: 'Cluster in healthy state', ...READY };

/** `troubled` is an error that the project retries, or does not tell from a slow start. */
const SAMPLES = [
  {
    group: 'cert-manager.io',
    kinds: 'Certificate',
    healthy: [READY, having('Ready=True', 'Issuing=True/Renewing'), having('Ready=True', 'Issuing=False/Issued')],
    progressing: [having('Ready=False/DoesNotExist', 'Issuing=True/DoesNotExist')],
    failed: [having('Ready=False/DoesNotExist', 'Issuing=False/Failed!')],
  },
  {
    group: 'cert-manager.io',
    kinds: 'CertificateRequest',
    healthy: [having('Approved=True', 'Ready=True/Issued')],
    progressing: [having('Ready=False/Pending')],
    failed: [having('Ready=False/Failed!'), having('Denied=True!'), having('InvalidRequest=True!')],
  },
  {
    group: 'cert-manager.io',
    kinds: 'Issuer ClusterIssuer',
    healthy: [READY],
    progressing: [{ acme: {} }],
    troubled: [having('Ready=False/ErrGetKeyPair!')],
  },
  {
    group: 'gateway.networking.k8s.io',
    kinds: 'GatewayClass',
    healthy: [having('Accepted=True')],
    progressing: [having('Accepted=Unknown/Pending'), having('Accepted=False/Waiting')],
    failed: [having('Accepted=False/InvalidParameters!')],
  },
  {
    group: 'gateway.networking.k8s.io',
    kinds: 'Gateway ListenerSet',
    healthy: [{ ...SERVING, listeners: [having('Accepted=True', 'Conflicted=False', 'ResolvedRefs=True')] }],
    progressing: [
      having('Accepted=Unknown/Pending', 'Programmed=Unknown/Pending'),
      having('Accepted=True', 'Programmed=False/AddressNotAssigned'),
    ],
    troubled: [{ ...SERVING, listeners: [SERVING, having('ResolvedRefs=False/InvalidCertificateRef!')] }],
    failed: [having('Accepted=False/Invalid!'), { ...SERVING, listeners: [having('Conflicted=True!')] }],
  },
  {
    group: 'gateway.networking.k8s.io',
    kinds: 'HTTPRoute GRPCRoute TLSRoute TCPRoute UDPRoute',
    spec: { parentRefs: [{ name: 'edge' }] },
    healthy: [
      parents('Accepted=True', 'ResolvedRefs=True'),
      {
        parents: [{ parentRef: { name: 'former' }, ...having('Accepted=False') }, ...parents('Accepted=True').parents],
      },
    ],
    progressing: [parents('Accepted=False/Pending'), { parents: [{ parentRef: { name: 'former' }, ...SERVING }] }],
    troubled: [parents('Accepted=True', 'ResolvedRefs=False/BackendNotFound!')],
    failed: [parents('Accepted=False/NotAllowedByListeners!'), parents('Accepted=True', 'PartiallyInvalid=True!')],
  },
  ...[
    ['snapshot.storage.k8s.io', 'VolumeSnapshot VolumeSnapshotContent'],
    ['groupsnapshot.storage.k8s.io', 'VolumeGroupSnapshot'],
  ].map(([group, kinds]) => ({
    group,
    kinds,
    healthy: [{ readyToUse: true }],
    progressing: [{ readyToUse: false }],
    failed: [{ readyToUse: false, error: { message: ERROR } }],
  })),
  ...[
    ['source.toolkit.fluxcd.io', 'GitRepository OCIRepository Bucket HelmChart HelmRepository'],
    ['kustomize.toolkit.fluxcd.io', 'Kustomization'],
    ['helm.toolkit.fluxcd.io', 'HelmRelease'],
  ].map(([group, kinds]) => ({
    group,
    kinds,
    healthy: [READY],
    progressing: [{ observedGeneration: -1 }, having('Reconciling=True/Progressing', 'Ready=Unknown/Progressing')],
    troubled: [1, 2].map((observedGeneration) => ({
      observedGeneration,
      ...having('Reconciling=True/ProgressingWithRetry', 'Ready=False/Failed!'),
    })),
    failed: [having('Stalled=True/RetriesExceeded!', 'Ready=False')],
    atRest: [{ spec: { suspend: true }, status: { observedGeneration: -1 } }],
  })),
  {
    group: 'argoproj.io',
    kinds: 'Rollout',
    healthy: [{ phase: 'Healthy', observedGeneration: '2' }],
    progressing: [{ phase: 'Progressing' }, { phase: 'Paused' }, { phase: 'Healthy', observedGeneration: '1' }],
    failed: [{ phase: 'Degraded', message: ERROR }],
    atRest: [{ spec: { paused: true }, status: { phase: 'Paused' } }],
  },
  {
    group: 'argoproj.io',
    kinds: 'AnalysisRun Experiment',
    healthy: [{ phase: 'Successful' }],
    progressing: [{ phase: 'Running' }],
    failed: ['Failed', 'Error', 'Inconclusive'].map((phase) => ({ phase, message: ERROR })),
  },
  ...['ScaledObject', 'ScaledJob'].map((kind) => ({
    group: 'keda.sh',
    kinds: kind,
    healthy: [having('Ready=True', 'Active=False', 'Fallback=False', 'Paused=Unknown')],
    progressing: [having('Ready=Unknown')],
    troubled: [having('Ready=False/TriggerError!'), having('Ready=True', 'Fallback=True/FallbackExists!')],
    failed: [having(`Ready=False/${kind}CheckFailed!`)],
    atRest: [{ status: having('Ready=Unknown', 'Paused=True') }],
  })),
  {
    group: 'external-secrets.io',
    kinds: 'ExternalSecret ClusterExternalSecret PushSecret SecretStore ClusterSecretStore',
    healthy: [READY],
    progressing: [{ conditions: [] }],
    failed: [having('Ready=False/SecretSyncedError!')],
  },
  {
    group: 'bitnami.com',
    kinds: 'SealedSecret',
    mayHaveNoStatus: true,
    healthy: [having('Synced=True')],
    progressing: [{ observedGeneration: 1, ...having('Synced=True') }],
    failed: [having('Synced=False!')],
  },
  {
    group: 'monitoring.coreos.com',
    kinds: 'Prometheus PrometheusAgent Alertmanager ThanosRuler',
    healthy: [having('Available=True', 'Reconciled=True')],
    progressing: [having('Available=Degraded/SomePodsNotReady', 'Reconciled=True')],
    failed: [having('Available=True', 'Reconciled=False/ReconciliationFailed!')],
    atRest: [{ spec: { paused: true } }],
  },
  {
    group: 'pkg.crossplane.io',
    kinds: 'Provider Configuration Function',
    healthy: [having('Installed=True', 'Healthy=True')],
    progressing: [having('Installed=False/UnpackingPackage'), having('Installed=True', 'Healthy=Unknown')],
    troubled: [having('Installed=True', 'Healthy=False/UnhealthyPackageRevision!')],
    atRest: [
      { annotations: { 'crossplane.io/paused': 'true' } },
      { status: having('Installed=False/InactivePackageRevision') },
    ],
  },
  {
    group: 'apiextensions.crossplane.io',
    kinds: 'CompositeResourceDefinition',
    healthy: [having('Established=True/WatchingCompositeResource')],
    progressing: [{ controllers: {} }],
    troubled: [having('Established=False/TerminatingCompositeResource!')],
  },
  ...[
    ['serving.knative.dev', 'Service Configuration Revision Route DomainMapping'],
    ['eventing.knative.dev', 'Broker Trigger'],
  ].map(([group, kinds]) => ({
    group,
    kinds,
    healthy: [having('Ready=True', 'Active=False/NoTraffic')],
    progressing: [having('Ready=Unknown/Deploying')],
    failed: [having('Ready=False/RevisionFailed!')],
  })),
  ...[
    ['cluster.x-k8s.io', 'Cluster Machine MachineDeployment MachinePool'],
    ['controlplane.cluster.x-k8s.io', 'KubeadmControlPlane'],
  ].map(([group, kinds]) => ({
    group,
    kinds,
    healthy: [READY, having('Available=True', 'RollingOut=False')].map((status) => ({ phase: 'Running', ...status })),
    progressing: [
      { phase: 'Provisioning', ...having('Ready=False') },
      { phase: 'Running', ...having('Available=True', 'RollingOut=True') },
    ],
    failed: [{ failureReason: 'InvalidConfiguration', failureMessage: ERROR }],
    atRest: [{ spec: { paused: true } }, { annotations: { 'cluster.x-k8s.io/paused': '' } }],
  })),
  {
    group: 'postgresql.cnpg.io',
    kinds: 'Cluster',
    healthy: [POSTGRES_UP],
    progressing: [{ phase: 'Setting up primary' }, { ...POSTGRES_UP, phase: 'Upgrading cluster' }],
    failed: [{ phase: 'Cluster is unrecoverable and needs manual intervention', phaseReason: ERROR }],
    atRest: [{ status: having('Ready=False', 'cnpg.io/hibernation=True/Hibernated') }],
  },
  {
    group: 'postgresql.cnpg.io',
    kinds: 'Backup',
    healthy: [{ phase: 'completed' }],
    progressing: [{ phase: 'running' }],
    failed: [{ phase: 'failed', error: ERROR }],
  },
  {
    group: 'postgresql.cnpg.io',
    kinds: 'Database Publication Subscription',
    healthy: [{ applied: true }],
    progressing: [{ applied: true, observedGeneration: 1 }],
    troubled: [{ applied: false, message: ERROR, observedGeneration: 1 }],
    failed: [{ applied: false, message: ERROR }],
  },
  {
    group: 'kafka.strimzi.io',
    kinds: 'Kafka KafkaConnect KafkaConnector KafkaBridge KafkaMirrorMaker2 KafkaTopic KafkaUser',
    healthy: [having('Warning=True', 'Ready=True')],
    progressing: [having('NotReady=True/Creating')],
    failed: [having('NotReady=True/InvalidResourceException!'), having('Ready=False/KafkaError!')],
    atRest: [{ annotations: { 'strimzi.io/pause-reconciliation': 'true' }, status: { observedGeneration: 0 } }],
  },
];

const CASES = SAMPLES.flatMap((sample) => sample.kinds.split(' ').map((kind) => [kind, sample.group, sample]));

function objectOf(kind, group, { spec, status, annotations }) {
  const metadata = { name: 'x', namespace: 'shop', generation: 2, annotations };
  return { apiVersion: `${group}/v1`, kind, metadata, spec, status };
}

it('has samples for exactly the kinds that have rules', () => {
  expect(CASES.map(([kind, group]) => `${kind}.${group}`).sort()).toEqual(Object.keys(projectRules).sort());
});

describe.each(CASES)('%s.%s', (kind, group, sample) => {
  const healthOf = (status) => bundled.health(objectOf(kind, group, { spec: sample.spec, status }));

  it('is healthy when its controller says so', () => {
    for (const status of sample.healthy) expect(healthOf(status)).toEqual({ state: 'Healthy' });
  });

  it('is progressing until then', () => {
    for (const status of sample.progressing) expect(healthOf(status).state).toBe('Progressing');
    expect(healthOf(undefined).state).toBe(sample.mayHaveNoStatus ? 'Healthy' : 'Progressing');
  });

  it('gives the cause of an error', () => {
    const { failed = [], troubled = [] } = sample;
    const cause = expect.stringContaining(ERROR);
    expect([...failed, ...troubled]).not.toEqual([]);
    for (const status of failed) expect(healthOf(status)).toMatchObject({ state: 'Failed', cause });
    for (const status of troubled) expect(healthOf(status)).toMatchObject({ state: 'Progressing', cause });
  });

  if (sample.atRest)
    it('is at rest when it is paused', () => {
      for (const live of sample.atRest.map((parts) => objectOf(kind, group, parts))) {
        expect(bundled.health(live)).toMatchObject({ state: 'Healthy', atRest: true });
        expect(isObserved(live)).toBe(true);
      }
    });
});

it('does not wait for the status of a HelmRepository of type oci, which never gets one', () => {
  const parts = { spec: { type: 'oci' }, status: { observedGeneration: -1 } };
  expect(bundled.health(objectOf('HelmRepository', 'source.toolkit.fluxcd.io', parts)).state).toBe('Healthy');
});

it.each([['Accepted=True'], ['Accepted=False/Invalid']])('does not believe %s of an older generation', (text) => {
  const conditions = having(text).conditions.map((condition) => ({ ...condition, observedGeneration: 1 }));
  const live = objectOf('GatewayClass', 'gateway.networking.k8s.io', { status: { conditions } });
  expect(bundled.health(live)).toMatchObject({ state: 'Progressing', reason: 'NotObserved' });
});

it('gives a one-word reason and a bounded cause, whatever shape a status has', () => {
  fc.assert(
    fc.property(fc.constantFrom(...CASES), fc.jsonValue(), ([kind, group], junk) => {
      const condition = { type: 'Ready', status: 'False', reason: junk, message: junk, observedGeneration: junk };
      const status = { conditions: [junk, condition], parents: junk, listeners: [junk], error: junk, message: junk };
      const { reason = 'None', cause = '' } = bundled.health(
        objectOf(kind, group, { spec: { parentRefs: [junk] }, status }),
      );
      expect(reason).toMatch(/^\w+$/);
      expect(cause.length).toBeLessThanOrEqual(MAX_CAUSE_CHARS);
    }),
    { seed: 6, numRuns: 500 },
  );
});
