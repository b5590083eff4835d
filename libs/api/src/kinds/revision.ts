import type { KubeObject } from '@umbra/kube';
import * as Type from 'typebox';
import { choice, count, flag, optional, text, time, type Resource } from './fields.js';
import type { PlanStatus } from './plan.js';

const change = Type.Object({
  object: text('The template or override, as Kind.group/namespace/name.'),
  action: choice(
    'Chown: someone took it over. Activate: it is unchanged, but ApplyLater overrides of it came into effect.',
    ['Create', 'Update', 'Remove', 'Chown', 'Activate'],
  ),
  user: text('Who made the change.'),
  time: time('When they did.'),
  cause: optional(text('The annotation kubernetes.io/change-cause of what they wrote.')),
});

export const revisionSpec = Type.Object(
  {
    subscription: text("The Subscription's name."),
    revision: count('Its number, from 1.'),
    objects: count('How many templates it holds, dependencies included.'),
    changes: Type.Array(change, {
      description: 'Up to 50 changes since the Revision before, less those of objects that the reader may not read.',
    }),
    totalChanges: count('How many changes there are in all.'),
  },
  { description: 'What changed, and who changed it.' },
);

export const revisionStatus = Type.Object(
  {
    promotions: optional(
      Type.Array(
        Type.Object({
          user: text('Who promoted it.'),
          time: time('When they did.'),
          wave: optional(text('The wave that they let it into.')),
          forced: optional(flag('They overruled an undo, or a wave that it had not passed.')),
        }),
        { description: 'Oldest first.' },
      ),
    ),
  },
  { description: 'What people have done with it since.' },
);

export type RevisionChange = Type.Static<typeof change>;
export type RevisionSpec = Type.Static<typeof revisionSpec>;
export type Revision = Resource<RevisionSpec, Type.Static<typeof revisionStatus>>;

/** The reply of a Revision's `diff` subresource. The values of a Secret, and of its overrides, are masked. */
export type RevisionDiff = {
  changes: (RevisionChange & { before?: KubeObject; after?: KubeObject })[];
  /** How many changes are left out, because the reader may not read the object or the reply is full. */
  omitted: number;
};

/** The reply of a Subscription's `compare` subresource: how two clusters differ in what they are sent. */
export type Comparison = {
  clusters: { name: string; revision?: number }[];
  differences: {
    object: string;
    /** `Held` is an object that is kept from one cluster's Revision, and `Placement` a cluster that is not chosen. */
    causes: ('Revision' | 'Override' | 'Share' | 'Held' | 'Placement')[];
    /** What the first and the second cluster are sent, if anything. A Secret's values are masked. */
    first?: KubeObject;
    second?: KubeObject;
    note?: string;
  }[];
};

/** The body of a POST to a Subscription's `undo`. */
export type UndoOptions = { toRevision?: number };

/** The body of a POST to a Subscription's `promote`. */
export type PromoteOptions = { force?: boolean; wave?: string; revision?: number };

/** The reply of `undo`, `promote` and `chown`: what changes in each cluster, in the form of a plan. */
export type ActionResult = PlanStatus & {
  /** What was done, as a sentence. */
  message: string;
  /** The Revision that was returned to, or promoted. */
  revision?: number;
};
