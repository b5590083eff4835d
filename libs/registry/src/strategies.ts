import type { Strategy } from '@umbra/apiserver';
import type { Kind } from '@umbra/kube';
import type { Fleet } from '../../fleet/src/context.js';
import { signingRequestStrategy } from './kinds/signing-request.js';
import { isTemplateKind, KIND } from '../../delivery/src/schema.js';
import { clusterStrategy } from './kinds/cluster.js';
import { deliveryStrategy, eventStrategy } from './kinds/delivery.js';
import { grantStrategy } from './kinds/grant.js';
import { interpreterStrategy } from './kinds/interpreter.js';
import { overrideStrategy } from './kinds/override.js';
import { planStrategy } from './kinds/plan.js';
import { reviewStrategies } from './kinds/reviews.js';
import { subscriptionStrategy } from './kinds/subscription.js';
import { templateStrategy } from './kinds/template.js';
import { tokenStrategy } from './kinds/token.js';

/** What the fleet adds to each kind. The fleet is passed as a function, since it is made with the result. */
export function strategies(fleet: () => Fleet, hubUrl: () => string): (kind: Kind) => Strategy {
  const own = new Map<string, Strategy>(
    Object.entries({
      [KIND.subscription]: subscriptionStrategy(fleet),
      [KIND.localization]: overrideStrategy(fleet),
      [KIND.globalization]: overrideStrategy(fleet),
      [KIND.cluster]: clusterStrategy(fleet),
      [KIND.grant]: grantStrategy,
      [KIND.token]: tokenStrategy(hubUrl),
      [KIND.interpreter]: interpreterStrategy,
      [KIND.delivery]: deliveryStrategy(fleet),
      [KIND.plan]: planStrategy(fleet),
      [KIND.signingRequest]: signingRequestStrategy(fleet),
      [KIND.event]: eventStrategy(fleet),
      ...reviewStrategies(fleet),
    }),
  );
  const known = new WeakMap<Kind, Strategy>();
  return (kind) => {
    let strategy = known.get(kind);
    if (!strategy)
      known.set(
        kind,
        (strategy = isTemplateKind(kind.groupKind) ? templateStrategy(fleet, kind) : (own.get(kind.groupKind) ?? {})),
      );
    return strategy;
  };
}
