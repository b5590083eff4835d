import type { Kind } from '@umbra/kube';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Strategy, Call, Gate } from '../strategy.js';
import type { WatchCache } from '../cache/watch-cache.js';
import type { Kinds } from '../kinds.js';
import type { Objects } from '../objects.js';
import type { YamlThread } from '../yaml.js';

export interface ApiOptions {
  cache: WatchCache;
  kinds: Kinds;
  objects: Objects;
  strategy: (kind: Kind) => Strategy;
  gate: Gate;
  yamlThread?: YamlThread;
  /** The hub's own version, such as `0.1.0`. */
  version: string;
}

/** One authorised request for a resource, with all that is needed to answer it. */
export interface Exchange {
  api: ApiOptions;
  request: FastifyRequest;
  reply: FastifyReply;
  query: URLSearchParams;
  call: Call;
  strategy: Strategy;
  /** The empty string for a cluster-scoped kind, and across all namespaces. */
  namespace: string;
  /** Whether the URL leaves the version to the body, as Clusternet's does. */
  anyVersion: boolean;
}
