import { parseKey } from '@umbra/api';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { labelledNamespace } from '../orders/implied-namespace.js';

/** These notes say which Namespaces have labels that are sent only when an agent creates them for their objects. */
export function unsentNamespaceNotes(index: DeliveryIndex, sourceId: string): string[] {
  const { selections } = index;
  const names = new Set<string>();
  for (const key of selections.get(sourceId)?.wanted.keys() ?? []) names.add(parseKey(key).namespace);
  return [...names].sort().flatMap((name) => {
    const template = labelledNamespace(index, name);
    return template && selections.wanting(template.key).length === 0
      ? `The labels of Namespace ${name} do not reach clusters that already have it, or where a right to it is missing: no Subscription has it as a feed`
      : [];
  });
}
