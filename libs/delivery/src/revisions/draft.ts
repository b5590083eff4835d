import { digestOf, type ObjectKey } from '@umbra/api';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { overrideDigest } from '../index/override-record.js';
import type { Source, Template } from '../index/source.js';
import { renderPlain } from '../orders/render.js';
import { newParts } from './new-parts.js';
import { Head } from './snapshot.js';

/** Hashes are added and subtracted below this, which a double holds exactly. */
const MODULUS = 2 ** 48;

function hashOf(index: DeliveryIndex, template: Template): number {
  const overrides = Array.from(index.overrides.of(template.key), overrideDigest).sort();
  const text = `${renderPlain(template).digest} ${template.changedAt} ${template.writer.name} ${overrides.join()}`;
  return Buffer.from(digestOf(text), 'base64url').readUIntBE(0, 6);
}

/** How a source's head differs from its latest Revision. It looks again only at what has changed, and only when asked. */
export class Draft {
  readonly #dirty: Set<ObjectKey>;
  readonly #unrecorded: Set<ObjectKey>;
  readonly #hashes: Map<ObjectKey, number>;
  #sum: number;

  /** With `original`, it is a copy of that. */
  constructor(original?: Draft) {
    this.#dirty = new Set(original && original.#dirty);
    this.#unrecorded = new Set(original && original.#unrecorded);
    this.#hashes = new Map(original && original.#hashes);
    this.#sum = original ? original.#sum : 0;
  }

  mark(keys: Iterable<ObjectKey>): void {
    for (const key of keys) this.#dirty.add(key);
  }

  unrecorded(index: DeliveryIndex, source: Source): ReadonlySet<ObjectKey> {
    this.#refresh(index, source);
    return this.#unrecorded;
  }

  fingerprint(index: DeliveryIndex, source: Source): string {
    this.#refresh(index, source);
    const { subscription, owner, undo, promotions } = source;
    const actions = [owner.name, undo?.at, promotions?.at(-1)?.at];
    return `${subscription.metadata.generation} ${this.#sum.toString(36)} ${actions.join(' ')}`;
  }

  #refresh(index: DeliveryIndex, source: Source): void {
    if (this.#dirty.size === 0) return;
    const head = new Head(index, source);
    for (const key of this.#dirty) {
      this.#unrecorded[newParts(index, source, key).size > 0 ? 'add' : 'delete'](key);
      const template = head.content(key)?.template;
      const hash = template ? hashOf(index, template) : 0;
      this.#sum = (this.#sum + MODULUS - (this.#hashes.get(key) ?? 0) + hash) % MODULUS;
      if (template) this.#hashes.set(key, hash);
      else this.#hashes.delete(key);
    }
    this.#dirty.clear();
  }
}
