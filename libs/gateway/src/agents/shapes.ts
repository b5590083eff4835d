import { digestOf } from '@umbra/api';
import type { WatchCache } from '@umbra/apiserver';
import { SHAPE_AGE_MS, shapeKey, type DeliveryIndex, type SharedText, type StoredShape } from '@umbra/delivery';
import type { RateLimiter } from '@umbra/runtime';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';

/** A shape gets a record once so many clusters have reported it, so a few cannot fill the store with shapes. */
const WITNESSES = 8;
/** In a smaller fleet, too few would come after them to pay for the write. */
const LEAST_CLUSTERS = 4 * WITNESSES;
const MAX_SHAPE_CHARS = 64 * 1024;

type Sighting = { clusters: Set<string>; id?: string; isBeingWritten?: boolean };

export type ShapesOptions = { cache: WatchCache; index: DeliveryIndex; reportWrites: RateLimiter; log: Logger };

/** Stores what many clusters' reports have in common once, so that each report need only have the values of its own. */
export class Shapes {
  readonly #options: ShapesOptions;
  readonly #sightings = new LRUCache<string, Sighting>({
    maxSize: 4 * 1024 * 1024,
    sizeCalculation: (_sighting, shape) => shape.length,
  });

  constructor(options: ShapesOptions) {
    this.#options = options;
  }

  /** The form in which to store a reported object now. No report waits for its shape: until that is there, it goes whole. */
  formOf(text: SharedText, clusterUid: string): SharedText {
    const { cache, index } = this.#options;
    const { shape } = text;
    if (index.clusters.size < LEAST_CLUSTERS || shape.length > MAX_SHAPE_CHARS) return text;
    let sighting = this.#sightings.get(shape);
    if (!sighting) this.#sightings.set(shape, (sighting = { clusters: new Set() }));
    if (sighting.id === undefined && sighting.clusters.add(clusterUid).size < WITNESSES) return text;

    const id = (sighting.id ??= digestOf(shape));
    const stored = cache.get<StoredShape>(shapeKey(id))?.value;
    if (stored?.text === shape && Date.now() < stored.writtenAt + SHAPE_AGE_MS.usable) return text.referringTo(id);
    if (!sighting.isBeingWritten) void this.#write(id, shape, sighting);
    return text;
  }

  async #write(id: string, text: string, sighting: Sighting): Promise<void> {
    const { cache, reportWrites, log } = this.#options;
    sighting.isBeingWritten = true;
    try {
      await reportWrites.take();
      await cache.update<StoredShape>(shapeKey(id), (current) =>
        current && current.value.text !== text ? undefined : { text, writtenAt: Date.now() },
      );
    } catch (err) {
      log.debug({ err }, 'cannot store the shape of a report');
    }
    sighting.isBeingWritten = false;
  }
}
