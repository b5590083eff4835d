import type { HubState } from '@umbra/access';
import { objectKey, type Delivery, type ObjectKey } from '@umbra/api';
import type { Strategy } from '@umbra/apiserver';
import { column, conditionOf, numberAt, textAt, textColumn, wide } from '@umbra/interpreter';
import { ageColumn, jsonEqual, type KubeObject, type User } from '@umbra/kube';
import { describeReady } from '../columns.js';
import { redacting, WITHHELD } from '../redaction.js';
import { withholdingSecrets } from '../secret-values.js';

function redactDelivery(object: KubeObject): KubeObject {
  const { status } = object as Delivery;
  const conditions = status?.conditions?.map((condition) => ({ ...condition, message: condition.message && WITHHELD }));
  return {
    ...object,
    status: { ...status, conditions, problems: status?.problems?.map(({ message, ...problem }) => problem) },
  };
}

/** A condition's message starts by naming the object that it is about. */
function secretNamedIn(message = ''): ObjectKey | undefined {
  const [, namespace, name] = /^Secret ([^/\s]+)\/([^:\s]+): /.exec(message) ?? [];
  return name === undefined ? undefined : objectKey('Secret', namespace, name);
}

function maskDelivery(state: HubState, user: User, delivery: KubeObject): KubeObject {
  const { status } = delivery as Delivery;
  if (!status?.problems?.length) return delivery;
  const withhold = withholdingSecrets(state, user, delivery);
  const masked = {
    ...status,
    conditions: status.conditions?.map((condition) => withhold(secretNamedIn(condition.message), condition)),
    problems: status.problems.map((problem) => withhold(problem.object, problem)),
  };
  return jsonEqual(masked, status) ? delivery : { ...delivery, status: masked };
}

export function deliveryStrategy(state: () => HubState): Strategy {
  return {
    readOnly: true,
    sources: redacting(state, redactDelivery),
    mask: (delivery, user) => maskDelivery(state(), user, delivery),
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
