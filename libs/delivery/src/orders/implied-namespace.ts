import { objectKey, parseKey, type ObjectKey } from '@umbra/api';
import type { Labels } from '@umbra/kube';
import type { ClusterInfo } from '@umbra/placement';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { Source, Template } from '../index/source.js';
import type { DeliveryState } from '../state.js';

/** The template of a Namespace, if it has labels that say something. Kubernetes and Helm label one with its own name. */
export function labelledNamespace({ templates }: DeliveryIndex, name: string): Template | undefined {
  const template = name === '' ? undefined : templates.get(objectKey('Namespace', '', name));
  const labels = Object.entries(template?.object.metadata.labels ?? {});
  return labels.some(([key, value]) => value !== name || !/^(kubernetes\.io\/metadata\.)?name$/.test(key))
    ? template
    : undefined;
}

/** The labels for a Namespace that an agent creates because an object needs it. They need the same rights as a feed. */
export function namespaceLabelsFor(
  { index, rights }: DeliveryState,
  { subscription, owner }: Source,
  key: ObjectKey,
  cluster: ClusterInfo,
): Labels | undefined {
  const template = labelledNamespace(index, parseKey(key).namespace);
  if (!template) return undefined;
  const users = subscription.spec.delegate ? [owner] : [owner, template.writer];
  return rights.clearance(users, template.object, cluster).denial ? undefined : template.object.metadata.labels;
}
