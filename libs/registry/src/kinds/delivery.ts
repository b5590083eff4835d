import type { HubState } from '@umbra/access';
import { LABEL, objectKey, type Delivery, type ObjectKey } from '@umbra/api';
import type { ObjectRecord, Strategy } from '@umbra/apiserver';
import { isStatusCurrent, outdated, type DeliveryIndex } from '@umbra/delivery';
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

function amend(index: DeliveryIndex, shown: KubeObject, record: ObjectRecord): KubeObject {
  if (isStatusCurrent(index, shown.metadata.labels?.[LABEL.subscription], record)) return shown;
  const { status } = shown as Delivery;
  return { ...shown, status: { ...status, conditions: outdated(status?.conditions) } };
}

/** Such as `4`, or `3->4` on the way there. */
function describeRevision(object: KubeObject): string {
  const { revision, currentRevision = revision } = (object as Delivery).status ?? {};
  if (revision === undefined) return '<none>';
  return revision === currentRevision ? String(revision) : `${currentRevision}->${revision}`;
}

export function deliveryStrategy(state: () => HubState): Strategy {
  return {
    readOnly: true,
    sources: redacting(state, redactDelivery),
    amend: (shown, record) => amend(state().index, shown, record),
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
      column(
        'Revision',
        'The last Revision that was healthy, and the one that is ordered if that is another.',
        describeRevision,
      ),
      ageColumn,
      wide(
        column('Message', 'Why it is not ready.', (object) => textAt(conditionOf(object, 'Ready'), 'message') ?? ''),
      ),
    ],
  };
}
