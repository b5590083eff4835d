import type { WatchCache } from '@umbra/apiserver';
import { inPages, type Answer, type ObjectSummary, type SourceSummary, type SummaryKeys } from '@umbra/delivery';
import { jsonEqual, type Json } from '@umbra/kube';
import type { Term } from '../term.js';
import type { ObjectCounts, Results, SourceCounts } from './results.js';

/** Hands the leader what a helper has counted of its share. Only what has changed is written. */
export class SummaryWriter implements Results {
  readonly #cache: WatchCache;
  readonly #keys: SummaryKeys;
  readonly #term: Term;

  constructor(cache: WatchCache, keys: SummaryKeys, term: Term) {
    this.#cache = cache;
    this.#keys = keys;
    this.#term = term;
  }

  async object({ key, groups }: ObjectCounts): Promise<void> {
    const pages = inPages(groups);
    let end = pages.length;
    while (this.#cache.get(this.#keys.object(key, end))) end++;
    // In these orders, a failure leaves no gap for a page to hide behind.
    for (const [page, some] of pages.entries()) await this.#store(this.#keys.object(key, page), { groups: some });
    while (end > pages.length) await this.#store(this.#keys.object(key, --end), undefined);
  }

  source({ source, basis: { fingerprint }, active }: SourceCounts): () => Promise<void> {
    const groups = inPages(active).flat();
    return () => this.#store(this.#keys.source(source.id), { fingerprint, groups });
  }

  uncounted(sourceId: string): Promise<void> {
    return this.#store(this.#keys.source(sourceId), undefined);
  }

  answer(answer: Answer): Promise<void> {
    return this.#store(this.#keys.answer, answer);
  }

  async #store(key: string, value: ObjectSummary | SourceSummary | Answer | undefined): Promise<void> {
    await this.#cache.update<typeof value>(key, (current) => {
      if (jsonEqual(current?.value as Json, value as Json)) return undefined;
      this.#term.assertLeading();
      return value ?? null;
    });
  }
}
