import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@umbra/client';
import { hasCode, messageOf } from '@umbra/kube';
import { StoreRefused } from '../store.js';
import { DEFINITION, RECORD_TYPE } from './definition.js';

export interface StoreRecord<Spec> {
  metadata: { name: string; resourceVersion?: string };
  spec: Spec;
}

const SEQUENCE_LABEL = 'store.umbra.dev/sequence';
const CALL = { timeoutMs: 5000 };
const BULK_CALL = { timeoutMs: 30_000 };
const ESTABLISH_ATTEMPTS = 100;
const RETRY_MS = 200;

/** The records in one namespace of the cluster that hosts the store. */
export class Host {
  readonly #client: Client;
  readonly #namespace: string;

  /** `location` is `[KUBECONFIG][?namespace=NAME]`. The default namespace is the context's, or the pod's own. */
  constructor(location: string) {
    const [path, query] = location.split('?');
    const { namespace, ...unknown } = Object.fromEntries(new URLSearchParams(query));
    const [stray] = Object.keys(unknown);
    if (stray) throw new StoreRefused(`a crd: store has no option "${stray}": write crd:[KUBECONFIG][?namespace=NAME]`);
    try {
      this.#client = Client.fromKubeconfig({ path: path || undefined });
    } catch (error) {
      throw new StoreRefused(`cannot open the crd: store: ${messageOf(error)}`);
    }
    this.#namespace = namespace || this.#client.namespace;
  }

  get where(): string {
    return `namespace ${this.#namespace} at ${this.#client.server}`;
  }

  async isDefined(): Promise<boolean> {
    return (await unless(404, this.#client.resourceOf(RECORD_TYPE, CALL))) !== undefined;
  }

  /** Needs no rights to definitions if an administrator has installed this one. */
  async define(): Promise<void> {
    if (await this.isDefined()) return;
    await unless(409, this.#client.create(DEFINITION, CALL));
    for (let attempt = 0; !(await this.isDefined()); attempt++) {
      if (attempt === ESTABLISH_ATTEMPTS) throw new Error(`${DEFINITION.metadata.name} was created, but is not served`);
      await sleep(RETRY_MS);
    }
  }

  async createNamespace(): Promise<void> {
    await unless(
      409,
      this.#client.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.#namespace } }, CALL),
    );
  }

  get<Spec>(name: string): Promise<StoreRecord<Spec> | undefined> {
    return unless(404, this.#client.get<StoreRecord<Spec>>({ ...this.#collection, name }, CALL));
  }

  /** All the records as they stood at one moment, by name. */
  async snapshot(): Promise<Map<string, StoreRecord<unknown>>> {
    const { items } = await this.#client.list<StoreRecord<unknown>>(this.#collection, { ...BULK_CALL, limit: 100 });
    return new Map(items.map((record) => [record.metadata.name, record]));
  }

  /** Does nothing if the name is taken. A record with a `sequence` is one that `sweep` will remove in its time. */
  async create(name: string, spec: object, sequence?: number): Promise<void> {
    const labels = sequence === undefined ? {} : { [SEQUENCE_LABEL]: String(sequence) };
    const metadata = { name, namespace: this.#namespace, labels };
    await unless(409, this.#client.create({ ...RECORD_TYPE, metadata, spec }, CALL));
  }

  /** Resolves to undefined if the record has changed since `current` was read. */
  replace<Spec>(current: StoreRecord<Spec>, spec: Spec): Promise<StoreRecord<Spec> | undefined> {
    const { name, resourceVersion } = current.metadata;
    const metadata = { name, resourceVersion, namespace: this.#namespace };
    return unless(409, this.#client.update({ ...RECORD_TYPE, metadata, spec }, CALL));
  }

  /** Removes the records whose sequence is below `floor`. */
  async sweep(floor: number): Promise<void> {
    const path = `/apis/${RECORD_TYPE.apiVersion}/namespaces/${this.#namespace}/${DEFINITION.spec.names.plural}`;
    await this.#client.request({
      ...BULK_CALL,
      method: 'DELETE',
      path,
      query: { labelSelector: `${SEQUENCE_LABEL}<${floor}` },
    });
  }

  /** The versions of one record, until `signal` aborts. Some may be skipped, but never the latest. */
  async *follow<Spec>(name: string, signal: AbortSignal): AsyncGenerator<StoreRecord<Spec>> {
    const options = { fieldSelector: `metadata.name=${name}`, signal };
    while (!signal.aborted) {
      try {
        for await (const event of this.#client.watch<StoreRecord<Spec>>(this.#collection, options)) {
          if (event.type === 'ADDED' || event.type === 'MODIFIED') yield event.object;
        }
      } catch {
        // An API server that is still starting answers 403 and 404 for a moment.
        await sleep(RETRY_MS * 5, undefined, { signal }).catch(() => undefined);
      }
    }
  }

  close(): void {
    this.#client.close();
  }

  get #collection(): typeof RECORD_TYPE & { namespace: string } {
    return { ...RECORD_TYPE, namespace: this.#namespace };
  }
}

function unless<T>(code: number, call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => {
    if (hasCode(error, code)) return undefined;
    throw error;
  });
}
