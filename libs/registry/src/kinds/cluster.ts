import { HUB_USER, isAdministrator } from '@umbra/access';
import { ANNOTATION, LABEL, type Cluster, type Taint } from '@umbra/api';
import type { Admission, Strategy, Write } from '@umbra/apiserver';
import { column, conditionOf, numberAt, textAt, textColumn, wide } from '@umbra/interpreter';
import {
  ageColumn,
  ageOf,
  dnsLabelRule,
  forbidden,
  invalid,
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
import type { Fleet } from '../../../fleet/src/context.js';
import { differencesKey, type Differences } from '../../../delivery/src/schema.js';

/** With `cluster-` before it, it must still be a namespace's name. */
const MAX_NAME_LENGTH = 55;

export const isClusterId = (text: string): boolean => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(text);

export function clusterNameError(name: string): string | undefined {
  if (!isDnsLabel(name) || name.length > MAX_NAME_LENGTH)
    return `a cluster's name must be at most ${MAX_NAME_LENGTH} lower-case letters, digits and inner hyphens`;
  return isClusterId(name) ? "a cluster's name must not have the form of an ID" : undefined;
}

function admit(
  { index }: Fleet,
  { operation, object, previous, user, kind, subresource }: Write,
): Admission | undefined {
  if (operation === 'delete' || subresource) return undefined;
  const [{ metadata, spec }, before] = [object as Cluster, previous?.object as Cluster | undefined];
  // Only a join sets these, and replacing the object from a file must not lose them.
  const source = user === HUB_USER ? (object as Cluster) : before;
  const [clusterId, joinKey] = [source?.spec.clusterId, source?.metadata.annotations?.[ANNOTATION.joinKey]];
  const namespace = spec.namespace || `cluster-${metadata.name}`;
  const addedAt = (taint: Taint): string | undefined =>
    taint.timeAdded ??
    before?.spec.taints?.find(
      ({ key, value, effect }) => key === taint.key && value === taint.value && effect === taint.effect,
    )?.timeAdded;
  const taints = spec.taints?.map((taint) =>
    taint.effect === 'NoExecute' ? { ...taint, timeAdded: addedAt(taint) ?? timestamp() } : taint,
  );

  const causes: StatusCause[] = [
    ...validateName(clusterNameError, metadata.name, 'metadata.name'),
    ...validateName(dnsLabelRule, namespace, 'spec.namespace'),
    ...(spec.taints ?? []).flatMap(({ key }, at) => validateName(qualifiedNameRule, key, `spec.taints[${at}].key`)),
  ];
  if ((spec.clusterId ?? clusterId) !== clusterId)
    causes.push(invalidValue('spec.clusterId', spec.clusterId, 'is set by joining'));
  const rival = [...index.clusters.all()].find(
    (other) => other.namespace === namespace && other.name !== metadata.name,
  );
  if (rival) causes.push(invalidValue('spec.namespace', namespace, `belongs to the cluster ${rival.name}`));
  if (causes.length > 0) throw invalid(kind, metadata.name, causes);

  const labels = {
    ...metadata.labels,
    [LABEL.clusterName]: metadata.name,
    ...(clusterId && { [LABEL.clusterId]: clusterId }),
  };
  const annotations = joinKey ? { ...metadata.annotations, [ANNOTATION.joinKey]: joinKey } : metadata.annotations;
  return {
    object: {
      ...object,
      metadata: { ...metadata, labels, annotations },
      spec: { ...spec, clusterId, namespace, taints },
    },
  };
}

function describeReadiness(cluster: KubeObject): string {
  const { status, reason } = conditionOf(cluster, 'Ready') ?? {};
  if (status === 'True') return 'Ready';
  return reason === 'AgentOffline' ? 'Offline' : typeof reason === 'string' ? reason : 'Joining';
}

export function clusterStrategy(fleet: () => Fleet): Strategy {
  return {
    statusWriters: ['status'],
    admit: (write) => admit(fleet(), write),
    sources: ({ user, cluster, info }, stored) => {
      const { index } = fleet();
      if (cluster !== undefined) return [];
      if (index.authorizer.allows(user, { ...info, subresource: '' }, { namespace: '' })) return [stored];
      const isVisible = ({ value }: Parameters<typeof stored.show>[0]): boolean =>
        index.authorizer.reaches(user, { cluster: { labels: value.object.metadata.labels ?? {} } });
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
      differences: ({ value: { object } }, { user, kind }) => {
        if (!isAdministrator(user)) throw notFound(kind, object.metadata.name);
        const stored = fleet().cache.get<Differences>(differencesKey(object.metadata.uid ?? ''))?.value;
        if (!stored)
          throw new StatusError(404, 'NotFound', `the agent of ${object.metadata.name} has sent no differences`);
        return stored;
      },
    },
    columns: [
      column('Status', 'Whether its agent is connected and takes orders.', describeReadiness),
      textColumn('Version', 'status.kubernetesVersion'),
      column(
        'Nodes',
        'Ready nodes, and all nodes.',
        (cluster) => `${numberAt(cluster, 'status.readyNodes')}/${numberAt(cluster, 'status.nodes')}`,
      ),
      column('Last Contact', 'The time since its agent was last heard from.', (cluster) => {
        const heardAt = fleet().presence.lastHeardAt(cluster.metadata.uid ?? '');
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
