import type { ObjectKey } from '@umbra/api';
import type { ClusterInfo } from '@umbra/placement';
import type { DeliveryState } from '../state.js';
import { intentOf } from './intent.js';
import { SAYS, type Intent } from './outcome.js';

export type Ruling = {
  /** Oldest source first. */
  intents: Intent[];
  /** The intent that counts. */
  ruling?: Intent;
};

/** Of the intents with the most say, the oldest source's counts, except that a removal which leaves the object wins. */
function rule(intents: readonly Intent[]): Intent | undefined {
  for (const say of SAYS) {
    const found =
      intents.find((intent) => intent.say === say && intent.action === 'remove' && intent.onRemove === 'Keep') ??
      intents.find((intent) => intent.say === say && intent.action !== 'release');
    if (found) return found;
  }
  return undefined;
}

/** What the sources say about an object in a cluster, whether or not a removal has to wait its turn. */
export function rulingOn(state: DeliveryState, key: ObjectKey, cluster: ClusterInfo): Ruling {
  const { index } = state;
  const intents: Intent[] = [];
  for (const sourceId of index.ledgers.covering(key, cluster.uid)) {
    const source = index.source(sourceId);
    const intent = source && intentOf(state, source, key, cluster);
    if (intent) intents.push(intent);
  }
  if (intents.length > 1)
    intents.sort((a, b) => a.source.createdAt - b.source.createdAt || (a.source.id < b.source.id ? -1 : 1));
  return { intents, ruling: rule(intents) };
}
