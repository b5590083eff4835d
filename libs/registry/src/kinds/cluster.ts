import { HUB_USER, isAdministrator, type HubState } from '@umbra/access';
import { ANNOTATION, isAgentOutdated, LABEL, VERSION, type Cluster, type ClusterStatus, type Taint } from '@umbra/api';
import type { Admission, Strategy, Write } from '@umbra/apiserver';
import type { AgentPresence } from '@umbra/controllers';
import { differencesKey, drainPlan, serviceOf, type DeliveryIndex, type Differences } from '@umbra/delivery';
import { column, conditionOf, numberAt, textAt, textColumn, wide } from '@umbra/interpreter';
import {
  ageColumn,
  ageOf,
  dnsLabelRule,
  forbidden,
  invalidValue,
  isDnsLabel,
  notFound,
  qualifiedNameRule,
  StatusError,
  timestamp,
  validateName,
  type KubeObject,
  type StatusCause,
} from '@umbra/kube';
import { chain, on, refuseIfAny, WRITES } from '../admission.js';

/** With `cluster-` before it, it must still be a namespace's name. */
const MAX_NAME_LENGTH = 55;

export const isClusterId = (text: string): boolean => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(text);

export function clusterNameError(name: string): string | undefined {
  if (!isDnsLabel(name) || name.length > MAX_NAME_LENGTH)
    return `a cluster's name must be at most ${MAX_NAME_LENGTH} lower-case letters, digits and inner hyphens`;
  return isClusterId(name) ? "a cluster's name must not have the form of an ID" : undefined;
}

/** Only a join sets a Cluster's ID and key, and replacing the object from a file must not lose them. */
function joinedAs({ object, previous, user }: Write): { clusterId?: string; joinKey?: string } {
  const joined = (user === HUB_USER ? object : previous?.object) as Cluster | undefined;
  return { clusterId: joined?.spec.clusterId, joinKey: joined?.metadata.annotations?.[ANNOTATION.joinKey] };
}

const namespaceOf = ({ metadata, spec }: Cluster): string => spec.namespace || `cluster-${metadata.name}`;

function validate({ clusters }: DeliveryIndex, write: Write): undefined {
  const { metadata, spec } = write.object as Cluster;
  const { clusterId } = joinedAs(write);
  const namespace = namespaceOf(write.object as Cluster);
  const causes: StatusCause[] = [
    ...validateName(clusterNameError, metadata.name, 'metadata.name'),
    ...validateName(dnsLabelRule, namespace, 'spec.namespace'),
    ...(spec.taints ?? []).flatMap(({ key }, at) => validateName(qualifiedNameRule, key, `spec.taints[${at}].key`)),
  ];
  if ((spec.clusterId ?? clusterId) !== clusterId)
    causes.push(invalidValue('spec.clusterId', spec.clusterId, 'is set by joining'));
  const rival = clusters.inNamespace(namespace);
  if (rival && rival.name !== metadata.name)
    causes.push(invalidValue('spec.namespace', namespace, `belongs to the cluster ${rival.name}`));
  refuseIfAny(write, causes);
}

function setIdentity(write: Write): Admission {
  const cluster = write.object as Cluster;
  const { metadata, spec } = cluster;
  const { clusterId, joinKey } = joinedAs(write);
  const labels = {
    ...metadata.labels,
    [LABEL.clusterName]: metadata.name,
    ...(clusterId && { [LABEL.clusterId]: clusterId }),
  };
  const annotations = joinKey ? { ...metadata.annotations, [ANNOTATION.joinKey]: joinKey } : metadata.annotations;
  return {
    object: {
      ...cluster,
      metadata: { ...metadata, labels, annotations },
      spec: { ...spec, clusterId, namespace: namespaceOf(cluster) },
    },
  };
}

/** A toleration's seconds count from when a NoExecute taint was first added. */
function timeTaints({ object, previous }: Write): Admission {
  const [{ spec }, before] = [object as Cluster, previous?.object as Cluster | undefined];
  const addedAt = (taint: Taint): string | undefined =>
    taint.timeAdded ??
    before?.spec.taints?.find(
      ({ key, value, effect }) => key === taint.key && value === taint.value && effect === taint.effect,
    )?.timeAdded;
  const taints = spec.taints?.map((taint) =>
    taint.effect === 'NoExecute' ? { ...taint, timeAdded: addedAt(taint) ?? timestamp() } : taint,
  );
  return { object: { ...object, spec: { ...spec, taints } } };
}

function describeReadiness(cluster: KubeObject): string {
  const { status, reason } = conditionOf(cluster, 'Ready') ?? {};
  if (status === 'True') return 'Ready';
  return reason === 'AgentOffline' ? 'Offline' : typeof reason === 'string' ? reason : 'Joining';
}

/** As with a node, what else is special about a cluster follows its readiness: `Ready,Cordoned`. */
function describeStatus(state: HubState, object: KubeObject): string {
  const cluster = state.index.clusters.get(object.metadata.uid ?? '');
  const marks = cluster && [
    serviceOf(state, cluster),
    cluster.frozen && 'Frozen',
    isAgentOutdated(cluster.status, VERSION) && 'AgentOutdated',
  ];
  return [describeReadiness(object), ...(marks ?? [])].filter(Boolean).join(',');
}

export function clusterStrategy(state: () => HubState, presence: Pick<AgentPresence, 'lastHeardAt'>): Strategy {
  return {
    statusWriters: ['status'],
    admit: chain(
      on(WRITES, (write) => validate(state().index, write)),
      on(WRITES, setIdentity),
      on(WRITES, timeTaints),
    ),
    sources: ({ user, cluster, info }, stored) => {
      if (cluster !== undefined) return [];
      if (state().rights.allows(user, { ...info, subresource: '' }, { namespace: '' })) return [stored];
      const isVisible = ({ value }: Parameters<typeof stored.show>[0]): boolean =>
        state().rights.reaches(user, { cluster: { labels: value.object.metadata.labels ?? {} } });
      const find: typeof stored.find = (namespace, name) => {
        const record = stored.find(namespace, name);
        if (!record || !isVisible(record))
          throw forbidden(`User ${JSON.stringify(user.name)} has no Grant for the cluster ${JSON.stringify(name)}`);
        return record;
      };
      const show: typeof stored.show = (record) => (isVisible(record) ? stored.show(record) : undefined);
      return [{ ...stored, find, show }];
    },
    views: {
      drain: ({ value: { object } }, { user, kind }) => {
        const cluster = state().index.clusters.get(object.metadata.uid ?? '');
        if (!cluster || !isAdministrator(user)) throw notFound(kind, object.metadata.name);
        return drainPlan(state(), cluster);
      },
      differences: ({ value: { object, observed } }, { user, kind }) => {
        if (!isAdministrator(user)) throw notFound(kind, object.metadata.name);
        const stored = state().index.stored.get<Differences>(differencesKey(object.metadata.uid ?? ''))?.value;
        // A store that has gone back in time may have brought back the differences of an earlier hold.
        const { hold } = (observed?.status ?? {}) as ClusterStatus;
        if (!stored || (hold && stored.challenge !== hold.challenge))
          throw new StatusError(404, 'NotFound', `the agent of ${object.metadata.name} has sent no differences`);
        return stored;
      },
    },
    columns: [
      column('Status', 'Whether its agent is connected and takes orders, and whether it is in service.', (cluster) =>
        describeStatus(state(), cluster),
      ),
      textColumn('Version', 'status.kubernetesVersion'),
      column(
        'Nodes',
        'Ready nodes, and all nodes.',
        (cluster) => `${numberAt(cluster, 'status.readyNodes')}/${numberAt(cluster, 'status.nodes')}`,
      ),
      column('Last Contact', 'The time since its agent was last heard from.', (cluster) => {
        const heardAt = presence.lastHeardAt(cluster.metadata.uid ?? '');
        return ageOf(
          textAt(cluster, 'status.lastContact') ??
            (heardAt === undefined ? undefined : new Date(heardAt).toISOString()),
        );
      }),
      ageColumn,
      wide(textColumn('ID', 'spec.clusterId')),
      wide(textColumn('Agent', 'status.agentVersion')),
    ],
  };
}
