import type { HubState } from '@umbra/access';
import {
  CLUSTER_PROFILE,
  definedKind,
  objectKey,
  type Cluster,
  type ClusterProfile,
  type ClusterStatus,
} from '@umbra/api';
import {
  collectionOf,
  type Cached,
  type ObjectRecord,
  type ReadSource,
  type Strategy,
  type Write,
} from '@umbra/apiserver';
import { KIND, storedKey } from '@umbra/delivery';
import { column, conditionOf, textAt, textColumn } from '@umbra/interpreter';
import { ageColumn, groupKindOf, type Condition } from '@umbra/kube';
import type { RegistryOptions } from '../strategies.js';

const MANAGER = 'umbra';
const HEALTHY = 'ControlPlaneHealthy';

type Stored = Cached<ObjectRecord<Cluster>>;

/** An agent that is offline, or that distrusts the hub, leaves it unknown how the control plane is. */
function healthOf({ conditions }: ClusterStatus, createdAt: string | undefined): Condition {
  const ready = conditions?.find(({ type }) => type === 'Ready');
  const isKnown = ready?.status === 'True' || ready?.reason === 'APIServerUnreachable';
  // The API requires every one of these, and an administrator can write a Cluster's status without them.
  return {
    type: HEALTHY,
    status: isKnown ? ready.status : 'Unknown',
    reason: /^[A-Za-z]\w{0,999}$/.test(ready?.reason ?? '') ? ready?.reason : 'Joining',
    message: ready?.message?.slice(0, 32_768) ?? '',
    lastTransitionTime: ready?.lastTransitionTime ?? createdAt,
  };
}

function profileOf(
  { value: { object, observed }, revision }: Stored,
  address: RegistryOptions['address'],
): ClusterProfile {
  const { apiVersion, kind, namespace } = CLUSTER_PROFILE;
  const { name, uid, creationTimestamp, labels } = object.metadata;
  const { clusterId } = object.spec;
  const status = (observed?.status ?? {}) as ClusterStatus;
  const cluster = {
    server: `${address.url}/clusters/${name}/proxy`,
    'certificate-authority-data': address.trust && Buffer.from(address.trust()).toString('base64'),
  };
  return {
    apiVersion,
    kind,
    metadata: {
      name,
      namespace,
      uid,
      resourceVersion: String(revision),
      generation: 1,
      creationTimestamp,
      labels: { ...labels, 'x-k8s.io/cluster-manager': MANAGER },
    },
    spec: { displayName: name, clusterManager: { name: MANAGER } },
    status: {
      conditions: [healthOf(status, creationTimestamp)],
      version: status.kubernetesVersion ? { kubernetes: status.kubernetesVersion } : undefined,
      properties: clusterId ? [{ name: 'cluster.clusterset.k8s.io', value: clusterId }] : undefined,
      accessProviders: [{ name: MANAGER, cluster }],
    },
  };
}

/** Nothing is stored for a ClusterProfile. Each is made from its Cluster, for those who may see that. */
export function clusterProfileStrategy(state: () => HubState, address: RegistryOptions['address']): Strategy {
  return {
    readOnly: true,
    sources: ({ user, cluster, info }) => {
      if (cluster !== undefined) return [];
      const seesAll = [info, { ...info, group: 'umbra.dev', resource: 'clusters' }].some((asked) =>
        state().rights.allows(user, { ...asked, subresource: '' }, { namespace: '' }),
      );
      const isVisible = ({ value }: Stored): boolean =>
        seesAll || state().rights.reaches(user, { cluster: { labels: value.object.metadata.labels ?? {} } });
      const source: ReadSource<ObjectRecord<Cluster>> = {
        collection: collectionOf(KIND.cluster),
        find: (namespace, name) =>
          namespace === CLUSTER_PROFILE.namespace
            ? state().index.stored.get(storedKey(objectKey(KIND.cluster, '', name)))
            : undefined,
        show: (record) => (isVisible(record) ? profileOf(record, address) : undefined),
      };
      return [source];
    },
    columns: [
      column(
        'Healthy',
        'Whether its API server answers its agent.',
        (profile) => textAt(conditionOf(profile, HEALTHY), 'status') ?? '',
      ),
      textColumn('Version', 'status.version.kubernetes'),
      ageColumn,
    ],
  };
}

/** A stored definition takes the kind over, so that ClusterProfiles can be delivered as any custom object can. */
export function warnOfHiddenProfiles(write: Write): undefined {
  if (definedKind(write.object) === groupKindOf(CLUSTER_PROFILE))
    write.warn('while this definition exists, the hub does not list its own Clusters as ClusterProfiles');
}
