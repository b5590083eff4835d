import { FIELD_MANAGER, parseKey, type ObjectKey, type Order } from '@umbra/api';
import type { CallOptions, Client } from '@umbra/client';
import { textAt, type Interpreters } from '@umbra/interpreter';
import { groupOf, hasCode, type JsonObject, type KubeObject } from '@umbra/kube';
import { Waiting } from '../errors.js';
import { MANAGER } from '../fields/managed-fields.js';

export type ApplyOrder = Extract<Order, { action: 'apply' }>;
type Named = { key: ObjectKey; apiVersion: string };

export type WritesOptions = {
  cluster: Client;
  interpreters(): Interpreters;
  /** Asked before each write. */
  mayAct(): boolean;
  signal: AbortSignal;
};

/** Just beyond an API server's own limit. Giving up sooner would send it the same work again while it is still at it. */
const TIMEOUT_MS = 65_000;

const orNothing = (error: unknown): undefined => {
  if (!hasCode(error, 404)) throw error;
};

/** The requests by which an agent changes its cluster, and the reads that go with them. */
export class Writes {
  readonly #options: WritesOptions;
  /** For a read. */
  readonly call: CallOptions;

  constructor(options: WritesOptions) {
    this.#options = options;
    this.call = { timeoutMs: TIMEOUT_MS, signal: options.signal };
  }

  get cluster(): Client {
    return this.#options.cluster;
  }

  replicasPath(object: KubeObject): string[] | undefined {
    return this.#options.interpreters().replicasPath(object);
  }

  get(named: Named): Promise<KubeObject | undefined> {
    return this.#get(named).catch(orNothing);
  }

  /** Finds an object under any version that the cluster serves, since the one that it was sent in may have gone. */
  async find(named: Named): Promise<KubeObject | undefined> {
    try {
      return await this.#get(named);
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
      // Only a version that is served names the object that it lacks.
      if (error.details?.name) return undefined;
    }
    const group = groupOf(named.apiVersion);
    const path = `/apis/${encodeURIComponent(group)}`;
    const served = group
      ? await this.cluster.request<{ versions: { groupVersion: string }[] }>({ path, ...this.call }).catch(orNothing)
      : undefined;
    for (const { groupVersion: apiVersion } of served?.versions ?? []) {
      const live = await this.get({ ...named, apiVersion });
      if (live) return live;
    }
    return undefined;
  }

  apply(object: KubeObject, { dryRun = false, fieldManager = FIELD_MANAGER } = {}): Promise<KubeObject> {
    // An apply refuses unknown fields regardless. Validation would only parse it a second time, for repeated keys.
    return this.cluster.apply(object, { fieldManager, force: true, fieldValidation: 'Ignore', dryRun, ...this.#write });
  }

  create(object: KubeObject, { dryRun = false } = {}): Promise<KubeObject> {
    const options = { fieldManager: MANAGER.update, fieldValidation: 'Strict', dryRun } as const;
    return this.cluster.create(object, { ...options, ...this.#write });
  }

  update(object: KubeObject, { dryRun = false } = {}): Promise<KubeObject> {
    const options = { fieldManager: MANAGER.update, fieldValidation: 'Strict', dryRun } as const;
    return this.cluster.update(object, { ...options, ...this.#write });
  }

  patch(live: KubeObject, patch: JsonObject): Promise<KubeObject> {
    return this.cluster.patch(live, patch, this.#write);
  }

  /** Deletes this very version, so that a `Keep` that was written since it was read is not overlooked. */
  async delete(live: KubeObject): Promise<void> {
    const { uid, resourceVersion } = live.metadata;
    await this.cluster
      .delete(live, { uid, resourceVersion, propagationPolicy: 'Background', ...this.#write })
      .catch(orNothing);
  }

  async isAutoscaled(object: KubeObject): Promise<boolean> {
    const { namespace, name } = object.metadata;
    if (!namespace) return false;
    const { items } = await this.cluster
      .list({ apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler', namespace }, this.call)
      .catch((error: unknown) => {
        if (!hasCode(error, 403) && !hasCode(error, 404)) throw error;
        return { items: [] };
      });
    return items.some(
      (autoscaler) =>
        textAt(autoscaler, 'spec.scaleTargetRef.kind') === object.kind &&
        textAt(autoscaler, 'spec.scaleTargetRef.name') === name,
    );
  }

  get #write(): CallOptions {
    if (!this.#options.mayAct()) throw new Waiting('the agent cannot renew its Lease, and so changes nothing');
    return this.call;
  }

  #get({ key, apiVersion }: Named): Promise<KubeObject> {
    const { kind, namespace, name } = parseKey(key);
    return this.cluster.get({ apiVersion, kind, namespace: namespace || undefined, name }, this.call);
  }
}
