import type { Behaviour } from '@umbra/apiserver';
import type { Kind } from '@umbra/kube';
import type { Fleet } from '../../fleet/src/context.js';
import { signingRequestBehaviour } from './kinds/signing-request.js';
import { isTemplateKind, KIND } from '../../delivery/src/schema.js';
import { clusterBehaviour } from './kinds/cluster.js';
import { deliveryBehaviour, eventBehaviour } from './kinds/delivery.js';
import { grantBehaviour } from './kinds/grant.js';
import { interpreterBehaviour } from './kinds/interpreter.js';
import { overrideBehaviour } from './kinds/override.js';
import { planBehaviour } from './kinds/plan.js';
import { reviewBehaviours } from './kinds/reviews.js';
import { subscriptionBehaviour } from './kinds/subscription.js';
import { templateBehaviour } from './kinds/template.js';
import { tokenBehaviour } from './kinds/token.js';

/** What the fleet adds to each kind. The fleet is passed as a function, since it is made with the result. */
export function behaviours(fleet: () => Fleet, hubUrl: () => string): (kind: Kind) => Behaviour {
  const own = new Map<string, Behaviour>(
    Object.entries({
      [KIND.subscription]: subscriptionBehaviour(fleet),
      [KIND.localization]: overrideBehaviour(fleet),
      [KIND.globalization]: overrideBehaviour(fleet),
      [KIND.cluster]: clusterBehaviour(fleet),
      [KIND.grant]: grantBehaviour,
      [KIND.token]: tokenBehaviour(hubUrl),
      [KIND.interpreter]: interpreterBehaviour,
      [KIND.delivery]: deliveryBehaviour(fleet),
      [KIND.plan]: planBehaviour(fleet),
      [KIND.signingRequest]: signingRequestBehaviour(fleet),
      [KIND.event]: eventBehaviour(fleet),
      ...reviewBehaviours(fleet),
    }),
  );
  const known = new WeakMap<Kind, Behaviour>();
  return (kind) => {
    let behaviour = known.get(kind);
    if (!behaviour)
      known.set(
        kind,
        (behaviour = isTemplateKind(kind.groupKind) ? templateBehaviour(fleet, kind) : (own.get(kind.groupKind) ?? {})),
      );
    return behaviour;
  };
}
