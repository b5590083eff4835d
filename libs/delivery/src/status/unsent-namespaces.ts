import { objectKey, parseKey } from '@umbra/api';
import type { KubeObject } from '@umbra/kube';
import type { DeliveryIndex } from '../index/delivery-index.js';

/** Kubernetes and Helm label a Namespace with its own name, which says nothing. */
const hasOwnLabels = ({ metadata: { name, labels = {} } }: KubeObject): boolean =>
  Object.entries(labels).some(([key, value]) => value !== name || !/^(kubernetes\.io\/metadata\.)?name$/.test(key));

/** An agent makes a bare Namespace for objects that need one. These notes say where that leaves out a template's labels. */
export function unsentNamespaceNotes({ selections, templates }: DeliveryIndex, sourceId: string): string[] {
  const names = new Set<string>();
  for (const key of selections.get(sourceId)?.wanted.keys() ?? []) names.add(parseKey(key).namespace);
  return [...names].sort().flatMap((name) => {
    const key = objectKey('Namespace', '', name);
    const template = templates.get(key)?.object;
    return template && hasOwnLabels(template) && selections.wanting(key).length === 0
      ? `The labels of Namespace ${name} do not reach the clusters, since no Subscription has it as a feed`
      : [];
  });
}
