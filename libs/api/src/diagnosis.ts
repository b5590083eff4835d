// What the hub and its agents tell `kubectl umbra doctor`. Times are in epoch milliseconds.

export type HubHealth = {
  version: string;
  now: number;
  /** Why this replica's last write failed, and how long one read took. */
  store: { error?: string; readMs: number };
  hasLeader: boolean;
  /** The other replicas that are alive, each with its own clock's time at the last renewal of its lease. */
  peers: { url?: string; version?: string; renewedAt: number }[];
  certificates: { ca: number; serving: number };
  /** The rotations that have begun and not ended. */
  rotating: ('key' | 'ca')[];
};

export type AgentHealth = {
  now: number;
  /** The rights that it needs and does not have, as `VERB RESOURCE`. */
  lacks: string[];
  /** It may not do everything in the cluster, as when its chart lists `namespaces`. */
  isNarrowed: boolean;
};
