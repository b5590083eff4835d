// The hub's own types are derived from schemas, with a library that users of the client do not have. So these are
// written out, and the compiler checks them against the hub's in `client.ts`.
import type { Condition, JsonObject, KubeObject } from '@umbra/kube';
import type { CallOptions, Manifest } from './types.js';

/** A Subscription, by reference or as an object. */
export type SubscriptionTarget = { name: string; namespace?: string } | Manifest;

export type RevisionChange = {
  /** A template or an override, as `Kind.group/namespace/name`. */
  object: string;
  /** `Chown`: someone took it over. `Activate`: it is unchanged, but overrides that waited came into effect. */
  action: 'Create' | 'Update' | 'Remove' | 'Chown' | 'Activate';
  user: string;
  time: string;
  /** The annotation `kubernetes.io/change-cause` of what the user wrote. */
  cause?: string;
};

export type RevisionPromotion = {
  user: string;
  time: string;
  /** The wave that the user let the Revision into. */
  wave?: string;
  /** The user overruled an undo, a window, or a wave that it had not passed. */
  forced?: boolean;
};

/** A record of all that a Subscription sent at one time. */
export type Revision = KubeObject & {
  spec: {
    subscription: string;
    revision: number;
    /** How many templates it holds, dependencies included. */
    objects: number;
    /** Up to 50 changes since the Revision before, less those of objects that you may not read. */
    changes: RevisionChange[];
    totalChanges: number;
  };
  status?: { promotions?: RevisionPromotion[] };
};

/** How far one cluster has got with one Subscription. */
export type Delivery = KubeObject & {
  spec: { subscription: string; cluster: string };
  status?: {
    observedGeneration?: number;
    conditions?: Condition[];
    /** The Revision that the cluster is ordered to run. Just after an edit, it may not be recorded yet. */
    revision?: number;
    /** The last Revision that was applied and healthy there. */
    currentRevision?: number;
    /** The wave of the rollout that the cluster is in. */
    wave?: string;
    objects?: number;
    applied?: number;
    ready?: number;
    /** Up to 20 objects that are not ready. A message is shown only with a Grant for the cluster. */
    problems?: { object: string; reason: string; message?: string }[];
  };
};

/** How a Revision differs from the one before. The values of a Secret are masked. */
export type RevisionDiff = {
  changes: (RevisionChange & { before?: KubeObject; after?: KubeObject })[];
  /** How many changes are left out, because you may not read the object or the reply is full. */
  omitted: number;
};

/** How two clusters differ in what a Subscription sends them. The values of a Secret are masked. */
export type Comparison = {
  clusters: { name: string; revision?: number }[];
  differences: {
    object: string;
    causes: ('Revision' | 'Override' | 'Share' | 'Held' | 'Placement')[];
    /** What the first and the second cluster are sent, if anything. */
    first?: KubeObject;
    second?: KubeObject;
    note?: string;
  }[];
};

export type ClusterChange = {
  object: string;
  /** `Keep`: it is no longer sent, but stays. `Hold`: the change waits, and `note` says for what. */
  action: 'Create' | 'Update' | 'Remove' | 'Keep' | 'Hold';
  before?: JsonObject;
  after?: JsonObject;
  /** The overrides that went into `after`, in order. */
  overrides?: string[];
  note?: string;
};

/** What an undo, a promote or a chown changes. */
export type ActionResult = {
  message: string;
  /** The Revision that was returned to, or promoted. */
  revision?: number;
  /** Clusters that see the very same changes. Those that see none are left out. */
  groups: { clusters: string[]; changes: ClusterChange[] }[];
};

export interface ActionOptions extends CallOptions {
  /** Says what would change, and changes nothing. */
  dryRun?: boolean;
}

export interface UndoOptions extends ActionOptions {
  /** The default is the Revision before the one that is being sent. */
  toRevision?: number;
}

export interface PromoteOptions extends ActionOptions {
  /** The wave to let a Revision into. */
  wave?: string;
  /** It needs `wave`. The default is the newest that has passed the wave before. */
  revision?: number;
  /** Even if an undo has rejected it, it has not passed the wave before, or no window is open. */
  force?: boolean;
}
