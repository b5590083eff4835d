import * as Type from 'typebox';
import { conditions, count, optional, text, type Resource } from './fields.js';

export const deliverySpec = Type.Object(
  { subscription: text("The Subscription's name."), cluster: text("The cluster's name.") },
  { description: 'Which delivery this is.' },
);

const problem = Type.Object({
  object: text('The object, as Kind.group/namespace/name.'),
  reason: text('What is the matter, in one word.'),
  message: optional(text('The detail. It is shown only with a Grant for the cluster.')),
});

export const deliveryStatus = Type.Object(
  {
    observedGeneration: optional(count('The generation that this status is about.')),
    conditions: optional(conditions('Scheduled, Applied and Ready; and Reconciling or Stalled while one is true.')),
    revision: optional(count('The Revision that the cluster is ordered to run.')),
    currentRevision: optional(count('The last Revision that was applied and healthy there.')),
    wave: optional(text('The wave of the rollout that the cluster is in.')),
    objects: optional(count('How many objects the cluster should have.')),
    applied: optional(count('How many it has, at their latest version.')),
    ready: optional(count('How many of those are healthy.')),
    problems: optional(Type.Array(problem, { description: 'Up to 20 objects that are not ready, the worst first.' })),
  },
  { description: 'How far the cluster has got.' },
);

export type DeliveryStatus = Type.Static<typeof deliveryStatus>;
export type Delivery = Resource<Type.Static<typeof deliverySpec>, DeliveryStatus>;
