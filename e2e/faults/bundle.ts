import type { Client } from '@umbra/client';
import { conditionOf, numberAt } from '@umbra/interpreter';
import { hasCode, jsonEqual, type Json, type KubeObject } from '@umbra/kube';
import { configMap, subscription, until } from '../harness/index.js';
import type { Site } from './rig.js';

const QUICK = { timeoutMs: 1500 };
const PARTS = ['plain', 'frozen', 'optional'] as const;
type Part = (typeof PARTS)[number];

function read(client: Client, object: KubeObject): Promise<KubeObject | undefined> {
  return client.get(object, QUICK).catch((error: unknown) => {
    if (!hasCode(error, 404)) throw error;
    return undefined;
  });
}

/** One Subscription to three ConfigMaps, and its own record of what every cluster should have. */
export class Bundle {
  readonly #hub: Client;
  readonly #versions: Partial<Record<Part, number>> = {};
  #edits = 0;

  constructor(
    readonly name: string,
    hub: Client,
  ) {
    this.#hub = hub;
  }

  get labels(): Record<string, string> {
    return { bundle: this.name };
  }

  objectOf(part: Part): KubeObject {
    const data = { version: String(this.#versions[part]) };
    const object = configMap(`default/${this.name}-${part}`, data, { labels: this.labels });
    return part === 'frozen' ? { ...object, immutable: true } : object;
  }

  get #subscription(): KubeObject {
    const feed = { apiVersion: 'v1', kind: 'ConfigMap', labelSelector: { matchLabels: this.labels } };
    return subscription(`default/${this.name}`, [feed]);
  }

  async start(): Promise<void> {
    for (const part of PARTS) await this.write(part);
    await this.#hub.create(this.#subscription);
  }

  async write(part: Part): Promise<void> {
    this.#versions[part] = ++this.#edits;
    await until('the hub to answer', () => this.#hub.apply(this.objectOf(part), { fieldManager: 'faults', ...QUICK }));
  }

  async delete(part: Part): Promise<void> {
    const object = this.objectOf(part);
    this.#versions[part] = undefined;
    await until('the hub to answer', async () => !(await read(this.#hub, object)) || this.#hub.delete(object, QUICK));
  }

  async isReady(): Promise<boolean> {
    const found = await read(this.#hub, this.#subscription);
    const isCurrent = numberAt(found, 'status.observedGeneration') === found?.metadata.generation;
    return isCurrent && conditionOf(found, 'Ready')?.status === 'True';
  }

  /** How a cluster differs from the record, by reading it directly. It throws if it cannot look. */
  async differenceIn({ name, client }: Site): Promise<string | undefined> {
    for (const part of PARTS) {
      const object = this.objectOf(part);
      const wanted: Json | undefined = this.#versions[part] === undefined ? undefined : object.data;
      const found = (await read(client, object))?.data;
      if (!jsonEqual(found, wanted))
        return `${name} has ${JSON.stringify(found)} for ${object.metadata.name}, and should have ${JSON.stringify(wanted)}`;
    }
    return undefined;
  }
}
