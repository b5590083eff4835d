import { LABEL } from '@umbra/api';
import {
  arrayOrEmpty,
  formatLabelSelector,
  groupKindOf,
  isJsonObject,
  valueAt,
  type KubeObject,
  type Labels,
} from '@umbra/kube';
import { realNameOf, textAt } from '../../data/bound.js';
import { fieldValue, type Selectors } from '../../data/watch.js';

export const PODS = { apiVersion: 'v1', kind: 'Pod' };

/** How to find an object's pods in a cluster. Nothing for a kind that has none. */
export function podSelectorsOf(object: KubeObject): Selectors | undefined {
  const groupKind = groupKindOf(object);
  if (groupKind === 'Pod') return { fieldSelector: `metadata.name=${fieldValue(realNameOf(object))}` };
  // Each cluster makes a Job's selector for itself.
  if (groupKind === 'Job.batch') return { labelSelector: `job-name=${realNameOf(object)}` };
  const selector = valueAt(object, ['spec', 'selector']);
  if (!isJsonObject(selector)) return undefined;
  const isPlain = groupKind === 'Service' || groupKind === 'ReplicationController';
  if (!isPlain && !valueAt(object, ['spec', 'template', 'spec', 'containers'])) return undefined;
  const labelSelector = formatLabelSelector(isPlain ? { matchLabels: selector as Labels } : selector);
  return labelSelector === '' ? undefined : { labelSelector };
}

export const containersOf = (pod: KubeObject, field = 'containers'): string[] =>
  arrayOrEmpty(valueAt(pod, ['spec', field])).flatMap((container) => textAt(container, 'name') ?? []);

/** Where a live pod is under the hub's proxy. */
export function podPath({ metadata: { namespace = '', name, labels } }: KubeObject): string {
  const [cluster, ...steps] = [labels?.[LABEL.cluster] ?? '', namespace, name].map(encodeURIComponent);
  return `/clusters/${cluster}/proxy/api/v1/namespaces/${steps.join('/pods/')}`;
}
