import type { HubState } from '@umbra/access';
import { describeKey, type Override } from '@umbra/api';
import { activeClusters, feedKeyOf, intentOf, isTeamOverride, patches, secretsOf, targets } from '@umbra/delivery';
import type { User } from '@umbra/kube';

/** Why a user may not take away an override that clusters are sent today, except where `next` takes its place. */
export function withdrawalDenial(state: HubState, user: User, override: Override, next?: Override): string | undefined {
  const { index, rights } = state;
  for (const key of index.overrides.templatesOf(override)) {
    const template = index.templates.get(key)?.object;
    for (const source of index.selections.wanting(key).flatMap((id) => index.source(id) ?? [])) {
      for (const cluster of source.subscription.spec.delegate ? [] : activeClusters(index, source.id)) {
        const isReplaced = next && template && patches(next, next.spec, template) && targets(next, next.spec, cluster);
        const denial = isReplaced ? undefined : rights.denial(user, 'write', key, cluster);
        const intent =
          denial && intentOf({ ...state, assume: { resumed: true, rolledOut: true } }, source, key, cluster);
        if (
          intent &&
          intent.action === 'apply' &&
          intent.variation.overrides.some(({ uid }) => uid === override.metadata.uid)
        )
          return `it is in effect in ${cluster.name}, and ${denial}`;
      }
    }
  }
  return undefined;
}

/**
 * Why a user may not write an override. An Override needs the right to write its templates on the hub, and is judged
 * in each cluster as their edits are. The other kinds need that right in every cluster that they are for.
 */
export function overridingDenial({ index, rights }: HubState, user: User, override: Override): string | undefined {
  const key = feedKeyOf(override);
  if (key === undefined) return undefined;
  if (isTeamOverride(override)) return rights.denial(user, 'write', key);
  for (const cluster of index.clusters.all()) {
    const denial = targets(override, override.spec, cluster) && rights.denial(user, 'write', key, cluster);
    if (denial) return denial;
  }
  return undefined;
}

export function secretDenial({ rights }: HubState, user: User, override: Override): string | undefined {
  const key = secretsOf(override).find((secret) => !rights.mayRead(user, secret));
  return key && `no Grant lets ${user.name} read ${describeKey(key)}, which valueFrom names`;
}
