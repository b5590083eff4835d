import type { WatchCache } from '@umbra/apiserver';
import { BOUND, KEPT, parseReportKey, REPORTS } from '@umbra/delivery';
import { eachAtOnce } from '@umbra/runtime';

/** Deletes all that a Cluster has reported, which says nothing of another cluster that takes its name. */
export async function forgetReports(cache: WatchCache, clusterUid: string): Promise<void> {
  const keys = [...cache.list(KEPT + clusterUid)].map(({ key }) => key);
  for (const collection of cache.collections()) {
    if (!collection.startsWith(REPORTS) && !collection.startsWith(BOUND)) continue;
    for (const { key } of cache.list(collection)) if (parseReportKey(key).clusterUid === clusterUid) keys.push(key);
  }
  await eachAtOnce(keys, 32, (key) => cache.update(key, (current) => (current ? null : undefined)));
}
