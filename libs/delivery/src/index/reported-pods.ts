import { parseKey, type ObjectKey } from '@umbra/api';
import { traitsOf } from '@umbra/interpreter';
import type { DeliveryIndex } from './delivery-index.js';

/** Nothing says which custom kinds have an operator that makes pods, so any of them may. */
export function mayOwnPods({ kinds }: DeliveryIndex, key: ObjectKey): boolean {
  const { groupKind, namespace } = parseKey(key);
  if (namespace === '' || groupKind === 'Pod' || groupKind === 'PodTemplate') return false;
  return traitsOf(groupKind).podSpecPaths !== undefined || kinds.byGroupKind(groupKind)?.origin === 'custom';
}

export function hasReportPods(index: DeliveryIndex, sourceId: string): boolean {
  return index.source(sourceId)?.subscription.spec.reportPods === true;
}

/** Whether a cluster is asked to report the pods of an object. */
export function reportsPodsOf(index: DeliveryIndex, key: ObjectKey, clusterUid: string): boolean {
  return mayOwnPods(index, key) && index.ledgers.covering(key, clusterUid).some((id) => hasReportPods(index, id));
}
