import type { Client, Collection, ListOptions } from '@umbra/client';
import { hasCode, type KubeObject } from '@umbra/kube';

/** The latest whole view of a collection, which a watch keeps up to date. */
export class Mirror<T extends KubeObject> {
  /** Why the view may be out of date. */
  trouble: string | undefined;
  #objects: Map<string | undefined, T> | undefined;
  #refusal: Error | undefined;

  /** With `isOptional`, a collection that the user may not read is empty. The watch ends when the client is closed. */
  constructor(
    client: Client,
    collection: Collection,
    { isOptional, ...selectors }: Pick<ListOptions, 'labelSelector' | 'fieldSelector'> & { isOptional?: boolean } = {},
  ) {
    this.#follow(client, collection, selectors).catch((error: Error) => {
      if (isOptional && hasCode(error, 403)) [this.#objects, this.trouble] = [new Map(), undefined];
      else this.#refusal = error;
    });
  }

  /** Nothing until the first listing ends. Throws once the watch has been refused. */
  read(): T[] | undefined {
    if (this.#refusal) throw this.#refusal;
    return this.#objects && [...this.#objects.values()];
  }

  async #follow(client: Client, collection: Collection, selectors: ListOptions): Promise<void> {
    let objects = new Map<string | undefined, T>();
    const onError = (error: Error): void => void (this.trouble = error.message);
    for await (const event of client.watch<T>(collection, { ...selectors, onError })) {
      this.trouble = undefined;
      if (event.type === 'RESYNC') objects = new Map();
      else if (event.type === 'SYNCED') this.#objects = objects;
      else if (event.type === 'DELETED') objects.delete(event.object.metadata.uid);
      else objects.set(event.object.metadata.uid, event.object);
    }
  }
}
