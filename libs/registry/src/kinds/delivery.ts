import type { HubState } from '@umbra/access';
import type { Delivery } from '@umbra/api';
import type { Strategy } from '@umbra/apiserver';
import { column, conditionOf, numberAt, textAt, textColumn, wide } from '@umbra/interpreter';
import { ageColumn, type KubeObject } from '@umbra/kube';
import { describeReady } from '../columns.js';
import { redacting, WITHHELD } from '../redaction.js';

function redactDelivery(object: KubeObject): KubeObject {
  const { status } = object as Delivery;
  const conditions = status?.conditions?.map((condition) => ({ ...condition, message: condition.message && WITHHELD }));
  return {
    ...object,
    status: { ...status, conditions, problems: status?.problems?.map(({ message, ...problem }) => problem) },
  };
}

export function deliveryStrategy(state: () => HubState): Strategy {
  return {
    readOnly: true,
    sources: redacting(state, redactDelivery),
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
