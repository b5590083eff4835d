import { isAdministrator } from '@umbra/access';
import { LABEL, type Delivery } from '@umbra/api';
import type { Strategy, Call, ObjectRecord, ReadSource } from '@umbra/apiserver';
import { column, conditionOf, numberAt, textAt, textColumn, wide } from '@umbra/interpreter';
import { ageColumn, forbidden, type KubeObject } from '@umbra/kube';
import type { Fleet } from '../../../fleet/src/context.js';
import { describeReady } from './subscription.js';

const WITHHELD = 'The detail needs a Grant for the cluster.';

/** Shows an object that is labelled with a cluster whole only to those who may read its kind in that cluster. */
function redacting(
  fleet: () => Fleet,
  redact: (object: KubeObject) => KubeObject,
): (call: Call, stored: ReadSource<ObjectRecord>) => ReadSource[] {
  return ({ user, info, cluster: viewed }, stored) => {
    if (viewed !== undefined) return [];
    if (isAdministrator(user)) return [stored];
    const show: typeof stored.show = (record) => {
      const { clusters, authorizer } = fleet().index;
      const object = stored.show(record);
      const name = object?.metadata.labels?.[LABEL.cluster];
      if (!object || name === undefined) return object;
      const cluster = clusters.find(name);
      return cluster &&
        authorizer.allows(user, { ...info, subresource: '' }, { namespace: object.metadata.namespace ?? '', cluster })
        ? object
        : redact(object);
    };
    return [{ ...stored, show }];
  };
}

function redactDelivery(object: KubeObject): KubeObject {
  const { status } = object as Delivery;
  const conditions = status?.conditions?.map((condition) => ({ ...condition, message: condition.message && WITHHELD }));
  return {
    ...object,
    status: { ...status, conditions, problems: status?.problems?.map(({ message, ...problem }) => problem) },
  };
}

export function deliveryStrategy(fleet: () => Fleet): Strategy {
  return {
    readOnly: true,
    sources: redacting(fleet, redactDelivery),
    columns: [
      textColumn('Subscription', 'spec.subscription'),
      textColumn('Cluster', 'spec.cluster'),
      column('Status', 'Ready, or what it waits for.', describeReady),
      column(
        'Applied',
        'Objects at their latest version.',
        (object) => `${numberAt(object, 'status.applied')}/${numberAt(object, 'status.objects')}`,
      ),
      column(
        'Ready',
        'Objects that are healthy.',
        (object) => `${numberAt(object, 'status.ready')}/${numberAt(object, 'status.objects')}`,
      ),
      ageColumn,
      wide(
        column('Message', 'Why it is not ready.', (object) => textAt(conditionOf(object, 'Ready'), 'message') ?? ''),
      ),
    ],
  };
}

export function eventStrategy(fleet: () => Fleet): Strategy {
  return {
    sources: redacting(fleet, (event) => ({ ...event, message: WITHHELD })),
    // The reply to a write is the whole object, and a write could take the label off.
    admit: ({ previous, user }) => {
      if (previous?.object.metadata.labels?.[LABEL.cluster] !== undefined && !isAdministrator(user))
        throw forbidden("only administrators change an Event that holds a cluster's message");
      return undefined;
    },
  };
}
