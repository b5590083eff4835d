import { jsonEqual } from '@umbra/kube';
import type { WatchCache } from './cache/watch-cache.js';
import type { ObjectRecord, Observed } from './record.js';

/** Changes what controllers have found out about the object of that UID, and leaves what its authors wrote. */
export async function observe(
  cache: WatchCache,
  key: string,
  uid: string,
  change: (observed: Observed | undefined) => Observed | undefined,
): Promise<void> {
  await cache.update<ObjectRecord>(key, (current) => {
    if (current?.value.object.metadata.uid !== uid) return undefined;
    const { value, revision } = current;
    const observed = change(value.observed);
    if (jsonEqual(observed, value.observed)) return undefined;
    return { ...value, observed, authoredAt: Math.min(value.authoredAt ?? revision, revision) };
  });
}
