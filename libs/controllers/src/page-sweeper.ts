import type { PagedStore, WatchCache } from '@umbra/apiserver';
import { hasCode } from '@umbra/kube';
import { eachAtOnce } from '@umbra/runtime';
import type { Term } from './term.js';

export type PageSweepOptions = { cache: WatchCache; pages: Pick<PagedStore, 'leftOvers'> };

/**
 * Deletes the pages that no record needs. A store that goes back in time can need one again. That ends the term, and the
 * cache lets no call span it, so each delete is made in the term and through the cache.
 */
export function sweepPages({ cache, pages }: PageSweepOptions, term: Term): Promise<void> {
  return eachAtOnce(pages.leftOvers(), 32, ({ key, revision }) => {
    term.assertLeading();
    return cache.delete(key, revision).catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
    });
  });
}
