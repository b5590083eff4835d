import type { Authenticator, HubState } from '@umbra/access';
import { HELM_CHART } from '@umbra/api';
import { collectionOf, type Strategy, type WatchCache, type YamlThread } from '@umbra/apiserver';
import type { Charts } from '@umbra/charts';
import type { AgentPresence } from '@umbra/controllers';
import {
  CHART_ARCHIVES,
  CHART_OBJECTS,
  HUB_SECRETS,
  isTemplateKind,
  KIND,
  OVERRIDE_KINDS,
  RELEASES,
  type BoundIndex,
} from '@umbra/delivery';
import type { Kind } from '@umbra/kube';
import { clusterStrategy } from './kinds/cluster.js';
import { clusterProfileStrategy } from './kinds/cluster-profile.js';
import { deliveryStrategy } from './kinds/delivery.js';
import { eventStrategy } from './kinds/event.js';
import { grantStrategy } from './kinds/grant.js';
import { helmChartStrategy } from './kinds/helm-chart.js';
import { hubOnlyStrategy } from './kinds/hub-only.js';
import { interpreterStrategy } from './kinds/interpreter.js';
import { ENCRYPTED_OVERRIDES, overrideStrategy } from './kinds/override.js';
import { planStrategy } from './kinds/plan.js';
import { reviewStrategies } from './kinds/reviews.js';
import { ENCRYPTED_REVISIONS, revisionStrategy } from './kinds/revision.js';
import { signingRequestStrategy } from './kinds/signing-request.js';
import { subscriptionStrategy } from './kinds/subscription.js';
import { ENCRYPTED_TEMPLATES, templateStrategy } from './kinds/template.js';
import { tokenStrategy } from './kinds/token.js';
import type { NamespaceQuota } from './quota.js';
import { withWorkloadHistory } from './workload-history/strategy.js';

export type RegistryOptions = {
  cache: WatchCache;
  state: () => HubState;
  bound: BoundIndex;
  charts: Charts;
  quota: Pick<NamespaceQuota, 'check'>;
  yamlThread?: YamlThread;
  presence: Pick<AgentPresence, 'lastHeardAt'>;
  authenticator: Pick<Authenticator, 'personWith'>;
  /** The hub's URL, which is known once it listens, and the PEM certificates by which to trust it. */
  address: { readonly url: string; trust?(): string };
};

/** The prefixes of the keys whose values are encrypted at rest. Changing them changes the store's format. */
export const ENCRYPTED = [
  HUB_SECRETS,
  ...[...ENCRYPTED_TEMPLATES, ...ENCRYPTED_OVERRIDES].map((groupKind) => `${collectionOf(groupKind)}/`),
  ...ENCRYPTED_REVISIONS,
  ...[CHART_ARCHIVES, CHART_OBJECTS, RELEASES].map((collection) => `${collection}/`),
];

/** What the hub adds to each kind that it serves. */
export function createStrategies({
  cache,
  state,
  bound,
  charts,
  quota,
  yamlThread,
  presence,
  authenticator,
  address,
}: RegistryOptions): (kind: Kind) => Strategy {
  const own = new Map<string, Strategy>(
    Object.entries({
      [KIND.subscription]: subscriptionStrategy({ cache, state }),
      ...Object.fromEntries(
        OVERRIDE_KINDS.map((groupKind) => [groupKind, overrideStrategy({ cache, state, yamlThread }, groupKind)]),
      ),
      [KIND.cluster]: clusterStrategy(state, presence),
      [KIND.grant]: grantStrategy,
      [KIND.token]: tokenStrategy(address),
      [KIND.interpreter]: interpreterStrategy,
      [KIND.delivery]: deliveryStrategy(state),
      [KIND.revision]: revisionStrategy(state),
      [KIND.plan]: planStrategy(state, charts),
      [KIND.signingRequest]: signingRequestStrategy(state, cache),
      [KIND.event]: eventStrategy(state),
      ...reviewStrategies({ state, authenticator, address }),
    }),
  );
  const strategyOf = (kind: Kind): Strategy => {
    if (kind.hubOnly) return hubOnlyStrategy(kind, templateStrategy(kind, { cache, state, bound }));
    if (kind.groupKind === HELM_CHART) return helmChartStrategy(kind, { cache, state, bound });
    if (kind.viewOf === KIND.cluster) return clusterProfileStrategy(state, address);
    return isTemplateKind(kind.groupKind)
      ? withWorkloadHistory(kind, templateStrategy(kind, { cache, state, bound }), cache)
      : (own.get(kind.groupKind) ?? {});
  };
  const withQuota = (strategy: Strategy): Strategy => ({
    ...strategy,
    admit: (write) => quota.check(write) ?? strategy.admit?.(write),
  });
  const known = new WeakMap<Kind, Strategy>();
  return (kind) => {
    const strategy = known.get(kind) ?? withQuota(strategyOf(kind));
    known.set(kind, strategy);
    return strategy;
  };
}
