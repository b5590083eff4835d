import type { KubeObject } from '@umbra/kube';
import * as Type from 'typebox';
import { anyObject, choice, flag, optional, text, texts, type Resource } from './fields.js';

export const planSpec = Type.Object(
  {
    objects: Type.Array(anyObject<KubeObject>('A manifest.'), {
      description: 'What would be applied.',
      maxItems: 1000,
    }),
    replace: optional(flag('Objects that exist would be replaced, as by a PUT, and not applied to.')),
  },
  { description: 'The question.' },
);

const change = Type.Object({
  object: text('The object, as Kind.group/namespace/name.'),
  action: choice('Keep: no longer sent, but left in the cluster.', ['Create', 'Update', 'Remove', 'Keep', 'Hold']),
  before: optional(anyObject('What the cluster is sent today. Secret values are masked.')),
  after: optional(anyObject('What it would be sent.')),
  overrides: optional(texts('The overrides that went into it, in order.')),
  note: optional(text('What the change would wait for.')),
});

export const planStatus = Type.Object(
  {
    groups: Type.Array(
      Type.Object({
        clusters: texts('Clusters that would see the very same changes.'),
        changes: Type.Array(change, { description: 'Those changes.' }),
      }),
      { description: 'Clusters that would not change are left out.' },
    ),
  },
  { description: 'The answer.' },
);

export type PlannedChange = Type.Static<typeof change>;
export type PlanStatus = Type.Static<typeof planStatus>;
export type Plan = Resource<Type.Static<typeof planSpec>, PlanStatus>;

/** The reply of a template's `why` subresource: for each cluster, why the object is or is not there. */
export type Explanation = {
  clusters: { cluster: string; findings: { subscription?: string; reason: string; message: string }[] }[];
  /** The templates that it brings along, as keys. */
  dependencies: string[];
};

/** The reply of a Subscription's `contents` subresource. `via` is the template that a dependency follows. */
export type Contents = { items: { object: string; apiVersion: string; via?: string }[] };

/** The reply of a template's `sent` subresource, for one cluster. The values of a Secret are masked. */
export type Sent = {
  /** What the cluster is sent, if anything. */
  object?: KubeObject;
  /** The version of the template that it was made from, which is an earlier one while the cluster waits. */
  template?: KubeObject;
  /** The overrides that went into it, in order. */
  overrides: string[];
  /** What a newer version waits for. */
  note?: string;
};
