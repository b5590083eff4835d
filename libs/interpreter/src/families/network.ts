import { canonicalJson, type Json, type JsonObject, type KubeObject } from '@umbra/kube';
import { annotations, type ClusterWritten, type WrittenField } from '../exported/cluster-written.js';
import { allHealthy, column, textColumn } from '../fleet-terms.js';
import { HEALTHY, progressing } from '../health/health.js';
import { numberAt, textAt, textsAt, valuesAt } from '../read.js';
import { named, STAGE, type Aggregate, type Target, type Traits } from '../traits.js';

const MAX_ADDRESSES = 20;

const addressesOf = (live: KubeObject | undefined): Json[] => valuesAt(live, 'status.loadBalancer.ingress.*');
const isLoadBalancer = (service: KubeObject): boolean => textAt(service, 'spec.type') === 'LoadBalancer';

/** Tools wait for the first address, so none shows until every cluster has one. */
function aggregateAddresses(_template: KubeObject, targets: readonly Target[]): Aggregate {
  if (targets.length === 0 || targets.some(({ live }) => addressesOf(live).length === 0))
    return { status: { loadBalancer: {} } };
  const distinct = new Map<string, Json>();
  for (const { live } of targets) {
    if (distinct.size >= MAX_ADDRESSES) break;
    for (const address of addressesOf(live)) distinct.set(canonicalJson(address), address);
  }
  return { status: { loadBalancer: { ingress: [...distinct.values()].slice(0, MAX_ADDRESSES) } } };
}

function describeAddresses(object: KubeObject): string {
  return addressesOf(object)
    .map((address) => textAt(address, 'ip') ?? textAt(address, 'hostname') ?? '')
    .join();
}

/** With several clusters, an address that no author owns is only the first cluster's. */
function describeClusterIp(service: KubeObject, summary: JsonObject | undefined): string {
  const isAuthored = valuesAt(service, 'metadata.managedFields.*.fieldsV1.f:spec.f:clusterIP').length > 0;
  const isInSeveral = Number(textAt(summary, 'clusters')?.split('/')[1]) > 1;
  return ((isAuthored || !isInSeveral) && textAt(service, 'spec.clusterIP')) || '<per cluster>';
}

function describePort(port: Json): string {
  const nodePort = numberAt(port, 'nodePort');
  return `${numberAt(port, 'port')}${nodePort ? `:${nodePort}` : ''}/${textAt(port, 'protocol') ?? 'TCP'}`;
}

const allocated = (...path: string[]): WrittenField => ({
  path: ['spec', ...path],
  evidence: ['unowned'],
  // None is no address: it asks for a headless Service.
  only: (value) => ![value].flat().includes('None'),
});

const writtenToService: ClusterWritten = {
  finalizers: ['service.kubernetes.io/load-balancer-cleanup'],
  fields: [
    allocated('clusterIP'),
    allocated('clusterIPs'),
    allocated('ipFamilies'),
    allocated('ports', '*', 'nodePort'),
    allocated('healthCheckNodePort'),
  ],
};

const writtenToEndpoints: ClusterWritten = {
  fields: annotations('endpoints.kubernetes.io/last-change-trigger-time', 'endpoints.kubernetes.io/over-capacity'),
};

export const network: Record<string, Traits> = {
  Service: {
    stage: STAGE.binding,
    health: (live) => (isLoadBalancer(live) && addressesOf(live).length === 0 ? progressing('NoAddress') : HEALTHY),
    aggregate: aggregateAddresses,
    clusterWritten: writtenToService,
    reflected: [['spec', 'clusterIP']],
    // Helm 3 waits for every Service to have a cluster IP, and Helm 4 and Flux for a load balancer to have one.
    representative: (service, targets) => {
      const isUp = isLoadBalancer(service)
        ? allHealthy(targets)
        : targets.every(({ live }) => textAt(live, 'spec.clusterIP'));
      return isUp ? [['spec', 'clusterIP']] : [];
    },
    columns: [
      textColumn('Type', 'spec.type', 'ClusterIP'),
      column('Cluster-IP', 'Its address, unless each cluster chooses its own.', describeClusterIp),
      column(
        'External-IP',
        'The addresses of its load balancers.',
        (service) => describeAddresses(service) || (isLoadBalancer(service) ? '<pending>' : '<none>'),
      ),
      column(
        'Port(s)',
        'Its ports.',
        (service) => valuesAt(service, 'spec.ports.*').map(describePort).join() || '<none>',
      ),
    ],
  },
  'Ingress.networking.k8s.io': {
    dependencies: (ingress) => named('v1', 'Secret', textsAt(ingress, 'spec.tls.*.secretName')),
    aggregate: aggregateAddresses,
    columns: [
      textColumn('Class', 'spec.ingressClassName', '<none>'),
      column('Hosts', 'The hosts of its rules.', (ingress) => textsAt(ingress, 'spec.rules.*.host').join() || '*'),
      column('Address', 'The addresses of its load balancers.', describeAddresses),
    ],
  },
  Endpoints: { clusterWritten: writtenToEndpoints },
  'EndpointSlice.discovery.k8s.io': { clusterWritten: writtenToEndpoints },
  'ServiceCIDR.networking.k8s.io': { clusterWritten: { finalizers: ['networking.k8s.io/service-cidr-finalizer'] } },
  'NetworkPolicy.networking.k8s.io': { stage: STAGE.dependency },
};
