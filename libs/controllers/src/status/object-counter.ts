import type { ObjectKey } from '@umbra/api';
import { countingOf, ObjectProgress, type SourceProgress } from '@umbra/delivery';
import { jsonEqual } from '@umbra/kube';
import type { CounterParts } from './counter.js';

/** Counts how each object stands in the clusters of one share. */
export class ObjectCounter {
  readonly #parts: CounterParts;
  readonly #sourceProgress: (sourceId: string) => SourceProgress;
  readonly #progress = new Map<ObjectKey, ObjectProgress>();

  constructor(parts: CounterParts, sourceProgress: (sourceId: string) => SourceProgress) {
    this.#parts = parts;
    this.#sourceProgress = sourceProgress;
  }

  async update(key: ObjectKey): Promise<void> {
    const { informer, slicer, marks, results, term } = this.#parts;
    const { index } = informer;
    const scope = marks.keys.take(key);
    // Counting takes many slices. If the template is edited meanwhile, the result is still about this version.
    const template = index.templates.get(key);
    const before = this.#progress.get(key);
    const progress = this.#progressOf(key);
    const uids = scope === 'all' || progress !== before ? progress.clusters(index) : [...scope];
    await slicer.each(uids, (uid) => term.signal.aborted || (marks.isInShare(uid) && this.#count(progress, key, uid)));

    for (const { wanting, dropping } of [progress.counting, before?.counting ?? progress.counting])
      for (const sourceId of [...wanting, ...dropping]) marks.sources.add(sourceId);
    const { wanting } = progress.counting;
    await slicer.run(() =>
      term.signal.aborted ? undefined : results.object({ key, template, wanting, groups: progress.groups(index) }),
    );
  }

  #progressOf(key: ObjectKey): ObjectProgress {
    const { informer, marks } = this.#parts;
    const counting = countingOf(informer.index, key);
    const before = this.#progress.get(key);
    if (before && jsonEqual(before.counting, counting)) return before;
    before?.giveWayTo(counting);
    for (const uid of before ? marks.gated.keys() : []) marks.gated.delete(uid, key);
    const progress = new ObjectProgress(key, counting, this.#sourceProgress);
    if (counting.wanting.length + counting.dropping.length > 0) this.#progress.set(key, progress);
    else this.#progress.delete(key);
    return progress;
  }

  #count(progress: ObjectProgress, key: ObjectKey, clusterUid: string): void {
    const { informer, marks } = this.#parts;
    const decision = progress.count(informer.state(), clusterUid);
    if (decision?.obstacle) marks.markLater('keys', key, clusterUid);
    marks.gated[decision?.intents.some(({ isGated }) => isGated) ? 'add' : 'delete'](clusterUid, key);
  }
}
