import type { HubState } from '@umbra/access';
import type { Override } from '@umbra/api';
import { feedKeyOf, targets } from '@umbra/delivery';
import type { User } from '@umbra/kube';

/** Why a user may not change an override's template in every cluster that the override is for. */
export function overridingDenial({ index, rights }: HubState, user: User, override: Override): string | undefined {
  const key = feedKeyOf(override.spec);
  if (key === undefined) return undefined;
  for (const cluster of index.clusters.all()) {
    const denial = targets(override, override.spec, cluster) && rights.denial(user, 'write', key, cluster);
    if (denial) return denial;
  }
  return undefined;
}
