import type { ObjectKey, Sent } from '@umbra/api';
import type { User } from '@umbra/kube';
import type { IndexedCluster } from '../index/clusters.js';
import { runningVersion } from '../orders/fallback.js';
import { caseOf } from '../orders/intent.js';
import { renderPlain } from '../orders/render.js';
import { rulingOn } from '../orders/ruling.js';
import type { DeliveryState } from '../state.js';
import { concealer } from './concealing.js';
import { maskedPair } from './masking.js';

/** What one cluster is sent of a template, beside the version of the template that it was made from. */
export function sentTo(state: DeliveryState, key: ObjectKey, cluster: IndexedCluster, user: User): Sent {
  const { ruling } = rulingOn(state, key, cluster);
  const held = ruling?.action === 'hold' ? caseOf(state, ruling.source, key, cluster) : undefined;
  const sent = ruling?.action === 'apply' ? ruling : held && runningVersion(held);
  const note = ruling?.wait?.message;
  if (!sent) return { overrides: [], note };
  const conceal = concealer(state, key, user);
  const [template, object] = maskedPair(conceal(renderPlain(sent.template).object), conceal(sent.rendered.object), [
    'template',
    'sent',
  ]);
  return { template, object, overrides: sent.variation.overrides.map(({ name }) => name), note: conceal(note) };
}
