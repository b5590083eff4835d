import type { Client } from '@umbra/client';
import { conditionOf, numberAt, textAt } from '@umbra/interpreter';
import { hasCode, type KubeObject } from '@umbra/kube';
import { configMap, deployment, inClusters, subscription, until } from '../harness/index.js';
import type { Random } from './random.js';
import type { Site } from './rig.js';

/** What one cluster may have seen of a slot. */
type Placement = {
  wanted: boolean;
  /** A removal was asked for, and may be under way. */
  mayBeRemoved: boolean;
  /** Orders for one object keep their order, so once this version is there, every earlier removal is over. */
  clearedBy: number;
  uid?: string;
};

const QUICK = { timeoutMs: 1500 };

const versionOf = (object: KubeObject | undefined): number =>
  Number(textAt(object, 'spec.template.metadata.annotations.version') ?? 0);

function read(client: Client, object: KubeObject): Promise<KubeObject | undefined> {
  return client.get(object, QUICK).catch((error: unknown) => {
    if (!hasCode(error, 404)) throw error;
    return undefined;
  });
}

/** One Deployment with its ConfigMap and Subscription, and a record of all that has been asked of them. */
export class Slot {
  readonly #hub: Client;
  readonly #placements: Map<Site, Placement>;
  #sent = 0;
  #acknowledged = 0;
  /** Rises as each change of placement begins and ends, so that a check can tell whether one overlapped it. */
  #epoch = 0;

  constructor(
    readonly name: string,
    hub: Client,
    sites: readonly Site[],
  ) {
    this.#hub = hub;
    this.#placements = new Map(
      sites.map((site) => [site, { wanted: false, mayBeRemoved: false, clearedBy: Infinity }]),
    );
  }

  get #deployment(): KubeObject {
    const object = deployment(`default/${this.name}`, {
      replicas: 0,
      spec: { revisionHistoryLimit: 0 },
      container: { envFrom: [{ configMapRef: { name: this.name } }] },
    });
    const { template } = object.spec as { template: { metadata: { annotations?: object } } };
    template.metadata.annotations = { version: String(this.#sent) };
    return object;
  }

  get #configMap(): KubeObject {
    return configMap(`default/${this.name}`, { version: String(this.#sent) });
  }

  get #subscription(): KubeObject {
    const wanted = [...this.#placements].filter(([, placement]) => placement.wanted).map(([site]) => site.name);
    return subscription(`default/${this.name}`, [this.#deployment], inClusters('none', ...wanted));
  }

  async edit(): Promise<void> {
    this.#sent++;
    for (const object of [this.#configMap, this.#deployment])
      await this.#insist(() => this.#hub.apply(object, { fieldManager: 'faults', force: true, ...QUICK }));
    this.#acknowledged = this.#sent;
  }

  /** With no site, it deletes the Subscription. It does nothing while an earlier one is still being deleted. */
  async place(sites: readonly Site[]): Promise<void> {
    const stored = await this.#insist(() => read(this.#hub, this.#subscription));
    if (stored?.metadata.deletionTimestamp || (!stored && sites.length === 0)) return;
    this.#epoch++;
    for (const [site, placement] of this.#placements) {
      const wanted = sites.includes(site);
      if (wanted !== placement.wanted)
        Object.assign(placement, {
          wanted,
          mayBeRemoved: placement.mayBeRemoved || !wanted,
          clearedBy: wanted ? this.#sent + 1 : Infinity,
        });
    }
    const object = this.#subscription;
    if (sites.length > 0)
      await this.#insist(() => this.#hub.apply(object, { fieldManager: 'faults', force: true, ...QUICK }));
    else await this.#insist(async () => (await read(this.#hub, object)) && this.#hub.delete(object, QUICK));
    this.#epoch++;
  }

  async act(random: Random): Promise<void> {
    if (random.below(6) > 0) return this.edit();
    return this.place([...this.#placements.keys()].filter(() => random.below(3) > 0));
  }

  /** Gives the promises that are broken now. It throws if it cannot look. */
  async check(): Promise<string[]> {
    const [acknowledged, epoch] = [this.#acknowledged, this.#epoch];
    const [template, sub] = await Promise.all([read(this.#hub, this.#deployment), read(this.#hub, this.#subscription)]);
    const broken =
      versionOf(template) < acknowledged
        ? [`version ${acknowledged} was acknowledged, and the hub has ${versionOf(template)}`]
        : [];
    const rolledOut = numberAt(template, 'status.observedGeneration') === template?.metadata.generation;
    const ready =
      conditionOf(sub, 'Ready')?.status === 'True' &&
      numberAt(sub, 'status.observedGeneration') === sub?.metadata.generation &&
      !sub.metadata.deletionTimestamp;
    for (const [site, placement] of this.#placements) {
      const live = await read(site.client, this.#deployment).catch(() => null);
      if (live === null) continue;
      const settled = placement.wanted && !placement.mayBeRemoved && epoch === this.#epoch && epoch % 2 === 0;
      if (placement.uid !== undefined && live?.metadata.uid !== placement.uid && !placement.mayBeRemoved)
        broken.push(`it was deleted from ${site.name} while wanted`);
      if (settled && ready && !live) broken.push(`the Subscription is Ready, and ${site.name} has nothing`);
      if (settled && rolledOut && placement.uid !== undefined && versionOf(live) < versionOf(template))
        broken.push(`version ${versionOf(template)} counts as rolled out, and ${site.name} has ${versionOf(live)}`);
      placement.uid = live?.metadata.uid;
      if (versionOf(live) >= placement.clearedBy) placement.mayBeRemoved = false;
    }
    return broken.map((fault) => `${this.name}: ${fault}`);
  }

  /** Throws unless every cluster has exactly what it should, and the hub says so. */
  async assertConverged(): Promise<true> {
    const sub = await read(this.#hub, this.#subscription);
    const state = `at version ${this.#sent}, its Subscription is ${JSON.stringify([sub?.spec, sub?.status])}`;
    for (const [site, { wanted }] of this.#placements) {
      const found = [
        versionOf(await read(site.client, this.#deployment)),
        Number(textAt(await read(site.client, this.#configMap), 'data.version') ?? 0),
      ];
      if (found.some((version) => version !== (wanted ? this.#sent : 0)))
        throw new Error(
          `${site.name} has versions ${found.join()} of ${this.name}, and should have ${wanted ? 'the latest' : 'none'}; ${state}`,
        );
    }
    const placed = [...this.#placements.values()].some(({ wanted }) => wanted);
    if (placed ? conditionOf(sub, 'Ready')?.status !== 'True' : sub)
      throw new Error(`${this.name} is not settled; ${state}`);
    return true;
  }

  /** A write that timed out may or may not have happened, so it is made again until it is acknowledged. */
  async #insist<T>(request: () => Promise<T>): Promise<T> {
    return (await until('the hub to answer', async () => ({ reply: await request() }), { timeoutMs: 120_000 })).reply;
  }
}
