import type { KubeObject, Labels } from '@umbra/kube';
import type { InterpreterSpec } from './kinds/interpreter.js';
import type { ObjectKey } from './object-key.js';

/** The WebSocket subprotocol. A change that an older peer would misread needs a new one. */
export const PROTOCOL = 'v1.agent.umbra.dev';

/** A batch of orders or reports ends with the one that takes it past this size. */
export const BATCH_BYTES = 512 * 1024;

/** What a cluster should do about one object. */
export type Order = {
  key: ObjectKey;
  /** Differs whenever the order does, so that an unchanged one need not be sent again. */
  stamp: string;
  apiVersion: string;
} & (
  | {
      action: 'apply';
      object: KubeObject;
      /** Names the content, and comes back in reports. */
      digest: string;
      templateUid: string;
      adopt?: boolean;
      /** It is RBAC that stems from a Grant, which a cluster's owner may refuse. */
      access?: boolean;
      /** It is safe only while this other object is the one that Umbra delivered. */
      requires?: ObjectKey;
      /**
       * The hub chose this version because the cluster had reported the one with this digest, or with '' none. If the
       * cluster has been given another since, the order counts as a hold.
       */
      ifRunning?: string;
      /** Names its Subscription. Objects are applied in order only within a group, or else within a namespace. */
      group?: string;
      /** The labels to give its Namespace, if the agent has to create that. They are no part of the stamp. */
      namespaceLabels?: Labels;
    }
  | { action: 'hold' }
  | { action: 'remove'; digest: string; onRemove?: 'Delete' | 'Keep' }
);

export type ReportState = 'Applied' | 'Conflict' | 'Failed' | 'Removed';

/** A report without its object: all that an agent needs to carry on where it left off. */
export type Receipt = {
  key: ObjectKey;
  /** The order that the state is about. It is empty when the live object matches none. */
  digest: string;
  state: ReportState;
  /** With no digest, what the agent is waiting for. With `Applied`, why the object is not healthy. Otherwise the fault. */
  message?: string;
  /** The reason of the latest Event about a claim that is not bound. Only for a hub with `takesEventReason`. */
  eventReason?: string;
  templateUid?: string;
  /** The live object's UID and resourceVersion, and digests of which of its fields Umbra owns and of their values. */
  uid?: string;
  version?: string;
  fields?: string;
  /** For what runs once: true if it has, and false if it was seen to be deleted before it had. */
  finished?: boolean;
};

export type Report = Receipt & {
  /** The live object as JSON. When it is absent and `uid` is not, the last one stands. */
  object?: string;
  /** Drift that was just put back. */
  repaired?: string;
};

/** How a resource is bound: `parent` is the template `root` itself, or another resource bound to it. */
export type Binding = { root: ObjectKey; parent: ObjectKey };

export type BoundReceipt = { key: ObjectKey; version: string; bindings: Binding[] };
export type BoundReport = BoundReceipt & { object: string };

/** Cores, bytes and pod slots that are free on one node, or that one replica needs. */
export type Room = { cpu: number; memory: number; pods: number };

/** What an agent that holds everything would do if it did not. */
export type Difference = { key: ObjectKey; change: 'Create' | 'Update' | 'Remove' | 'Orphan'; fields?: string[] };

export type Facts = {
  kubernetesVersion: string;
  agentVersion: string;
  nodes: number;
  readyNodes: number;
  /** Why the agent cannot reach its API server. */
  trouble?: string;
  hold?: { reason: string; challenge: string };
  /** Its own operator has frozen the cluster. */
  frozen?: boolean;
  /** What this release of the agent can do, as `ABILITIES` names it. */
  abilities?: string[];
  /** Those that its cluster does not let it use. */
  denied?: { name: string; reason: string }[];
};

export type AgentMessage =
  | { type: 'hello'; clusterId: string; stamps: [ObjectKey, string][] }
  | { type: 'facts'; facts: Facts }
  | { type: 'capacity'; nodes: Room[] }
  | { type: 'differences'; differences: Difference[]; total: number }
  /** One batch is in flight at a time. The hub answers `stored` once it is durable. */
  | { type: 'reports'; reports: Report[]; bound: BoundReport[]; unbound: ObjectKey[] };

export type Settings = {
  interpreters: InterpreterSpec[];
  wantsCapacity: boolean;
  /** The workloads whose pods are bound to them, because a Subscription has `reportPods`. */
  podsOf?: ObjectKey[];
  /** A hub of release 0.1.0 refuses a report with a field that it does not know. */
  takesEventReason?: boolean;
  /** This agent's share of the reports that the hub will hold at once. A batch ends with the report that passes it. */
  reportBytes: number;
  /** Over how long the fleet should spread its return, if it loses the hub. */
  reconnectMs: number;
  acceptedHold?: string;
  /** Once the hub's CA has been rotated, the certificates to verify the hub by from now on, as PEM. */
  trust?: string;
};

export type HubMessage =
  /** These come first, and say what the hub has stored. */
  | { type: 'receipts'; reports: Receipt[]; bound: BoundReceipt[] }
  | { type: 'welcome'; storeId: string; revision: number; settings: Settings }
  | { type: 'settings'; settings: Settings }
  /** `forget` only ends the agent's interest in an object. `complete` says that no more orders are waiting. */
  | { type: 'orders'; revision: number; orders: Order[]; forget: ObjectKey[]; complete: boolean }
  | { type: 'stored' };

/** Opens a tunnel stream that carries one request to a cluster's API server. */
export type ProxyRequest = {
  method: string;
  /** It includes the query string. */
  path: string;
  headers: Record<string, string | string[]>;
  user: string;
  groups: string[];
  /** The protocol to upgrade to. */
  upgrade?: string;
  hasBody: boolean;
};

export type ProxyResponse = { status: number; headers: Record<string, string | string[]> };
