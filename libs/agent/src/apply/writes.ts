import { FIELD_MANAGER, parseKey, type ObjectKey, type Order } from '@umbra/api';
import type { Client } from '@umbra/client';
import { textAt, traitsOf, type Interpreters } from '@umbra/interpreter';
import { groupKindOf, hasCode, valueAt, withValueAt, type KubeObject } from '@umbra/kube';
import { releasePatch, see, toApply, type Seen } from './ownership.js';

export type ApplyOrder = Extract<Order, { action: 'apply' }>;
type Named = { key: ObjectKey; apiVersion: string };

/** A stalled call would hold up every later stage. */
const TIMEOUT = { timeoutMs: 30_000 };
/** An apply refuses unknown fields regardless. Validation would only parse it a second time, for repeated keys. */
const APPLY = { fieldManager: FIELD_MANAGER, force: true, fieldValidation: 'Ignore', ...TIMEOUT } as const;

/** The requests by which an agent changes its cluster. */
export class Writes {
  constructor(
    readonly cluster: Client,
    readonly interpreters: () => Interpreters,
  ) {}

  see(live: KubeObject): Seen {
    return see(live, this.interpreters().replicasPath(live));
  }

  async get({ key, apiVersion }: Named): Promise<KubeObject | undefined> {
    const { kind, namespace, name } = parseKey(key);
    return this.cluster
      .get({ apiVersion, kind, namespace: namespace || undefined, name }, TIMEOUT)
      .catch((error: unknown) => {
        if (!hasCode(error, 404)) throw error;
        return undefined;
      });
  }

  /** Creates it if `current` is absent, and otherwise changes that very object. Any other case is a 409 or a 422. */
  async apply(
    object: KubeObject,
    current: Seen | undefined,
    { adopted = false, dryRun = false } = {},
  ): Promise<KubeObject> {
    const body = await this.#sparingReplicas(toApply(object, current, adopted), current);
    try {
      return await this.cluster.apply(body, { ...APPLY, dryRun });
    } catch (error) {
      const { namespace } = object.metadata;
      if (dryRun || !namespace || !hasCode(error, 404) || error.details?.kind !== 'namespaces') throw error;
      await this.cluster
        .apply(toApply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }, undefined, false), APPLY)
        .catch((raced: unknown) => {
          if (!hasCode(raced, 409)) throw raced;
        });
      return this.cluster.apply(body, APPLY);
    }
  }

  /** What removing an object comes to. Data stays unless the order says Delete, and so does what was adopted. */
  fateOf(seen: Seen, onRemove: 'Delete' | 'Keep' | undefined): 'delete' | 'release' | 'leave' {
    const staysByDefault = seen.adopted || traitsOf(groupKindOf(seen.object)).holdsData;
    if (!seen.keep && (onRemove === 'Delete' || (onRemove === undefined && !staysByDefault))) return 'delete';
    return seen.adopted ? 'release' : 'leave';
  }

  async remove(live: KubeObject, onRemove: 'Delete' | 'Keep' | undefined): Promise<void> {
    const fate = this.fateOf(this.see(live), onRemove);
    try {
      if (fate === 'delete')
        await this.cluster.delete(live, { uid: live.metadata.uid, propagationPolicy: 'Background', ...TIMEOUT });
      if (fate === 'release') await this.cluster.patch(live, releasePatch(live), TIMEOUT);
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
    }
  }

  /** The replicas of an autoscaled workload are the cluster's. */
  async #sparingReplicas(object: KubeObject, current: Seen | undefined): Promise<KubeObject> {
    const path = this.interpreters().replicasPath(object);
    if (
      !path ||
      !current ||
      valueAt(object, path) === valueAt(current.object, path) ||
      !(await this.#isAutoscaled(object))
    )
      return object;
    if (!current.ownsReplicas) return withValueAt(object, path, undefined);
    // Leaving out a field that only Umbra owns would reset it, so it is set to what it is, provided that it still is.
    return withValueAt(
      withValueAt(object, path, valueAt(current.object, path)),
      ['metadata', 'resourceVersion'],
      current.object.metadata.resourceVersion,
    );
  }

  async #isAutoscaled(object: KubeObject): Promise<boolean> {
    const { namespace, name } = object.metadata;
    if (!namespace) return false;
    const { items } = await this.cluster
      .list({ apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler', namespace }, TIMEOUT)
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
}
