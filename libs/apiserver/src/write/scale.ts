import { formatLabelSelector, isJsonObject, valueAt } from '@umbra/kube';
import type { Json, KubeObject, Labels, ScalePaths } from '@umbra/kube';

/** Kinds give their selector as text, as a label selector or as plain labels. */
function selectorText(selector: Json | undefined): string | undefined {
  if (!isJsonObject(selector)) return typeof selector === 'string' ? selector : undefined;
  const plain = Object.values(selector).every((value) => typeof value === 'string');
  return formatLabelSelector(plain ? { matchLabels: selector as Labels } : selector);
}

export function scaleOf(shown: KubeObject, paths: ScalePaths): KubeObject {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = shown.metadata;
  return {
    kind: 'Scale',
    apiVersion: 'autoscaling/v1',
    metadata: { name, namespace, uid, resourceVersion, creationTimestamp },
    spec: { replicas: valueAt(shown, paths.specReplicas) || undefined },
    status: {
      replicas: valueAt(shown, paths.statusReplicas) ?? 0,
      selector: paths.selector && selectorText(valueAt(shown, paths.selector)),
    },
  };
}
