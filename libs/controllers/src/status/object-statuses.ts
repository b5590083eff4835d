import { parseKey, type ObjectKey } from '@umbra/api';
import type { ObjectRecord, Objects, WatchCache } from '@umbra/apiserver';
import {
  countingOf,
  MultiMap,
  ObjectProgress,
  observedOf,
  showsFleetStatus,
  storedKey,
  targetOf,
  type SourceProgress,
  type Template,
} from '@umbra/delivery';
import { jsonEqual } from '@umbra/kube';
import type { RateLimiter, TimeSlicer } from '@umbra/runtime';
import type { Term } from '../election.js';
import type { EventRecorder } from '../events.js';
import type { Informer } from '../informer.js';
import { Announcer } from './announcer.js';

export type ObjectStatusOptions = {
  cache: WatchCache;
  objects: Objects;
  informer: Informer;
  events: EventRecorder;
  slicer: TimeSlicer;
  reportWrites: RateLimiter;
};

/** What counting an object leads to. */
export type Consequences = {
  progressOf(sourceId: string): SourceProgress;
  /** A source's totals may have changed. */
  counted(sourceId: string): void;
  /** What its removal waits for in that cluster can change with no news of the object itself. */
  obstructed(key: ObjectKey, clusterUid: string): void;
};

/** Counts how each object stands in its clusters, and writes its template's status. */
export class ObjectStatuses {
  readonly #options: ObjectStatusOptions;
  readonly #consequences: Consequences;
  readonly #term: Term;
  readonly #announcer: Announcer;
  readonly #progress = new Map<ObjectKey, ObjectProgress>();
  /** By cluster UID: the objects whose changes wait at a gate, which news of any other object there can open. */
  readonly gated = new MultiMap<string, ObjectKey>();

  constructor(options: ObjectStatusOptions, consequences: Consequences, term: Term) {
    this.#options = options;
    this.#consequences = consequences;
    this.#term = term;
    this.#announcer = new Announcer(options.informer.index, options.events);
  }

  /** `scope` must have every cluster in which the object has changed until now. */
  async update(key: ObjectKey, scope: ReadonlySet<string> | 'all'): Promise<void> {
    const { informer, slicer } = this.#options;
    const { index } = informer;
    // Counting takes many slices. If the template is edited meanwhile, the result is still about this version.
    const template = index.templates.get(key);
    const before = this.#progress.get(key);
    const progress = this.#progressOf(key);
    const uids = scope === 'all' || progress !== before ? progress.clusters(index) : [...scope];
    await slicer.each(uids, (uid) => this.#term.signal.aborted || this.#count(progress, key, uid));

    for (const { wanting, dropping } of [progress.counting, before?.counting ?? progress.counting])
      for (const sourceId of [...wanting, ...dropping]) this.#consequences.counted(sourceId);
    if (template) await slicer.run(() => (this.#term.signal.aborted ? undefined : this.#write(template, progress)));
  }

  #progressOf(key: ObjectKey): ObjectProgress {
    const counting = countingOf(this.#options.informer.index, key);
    const before = this.#progress.get(key);
    if (before && jsonEqual(before.counting, counting)) return before;
    before?.giveWayTo(counting);
    for (const uid of before ? this.gated.keys() : []) this.gated.delete(uid, key);
    const progress = new ObjectProgress(key, counting, (sourceId) => this.#consequences.progressOf(sourceId));
    if (counting.wanting.length + counting.dropping.length > 0) this.#progress.set(key, progress);
    else this.#progress.delete(key);
    return progress;
  }

  #count(progress: ObjectProgress, key: ObjectKey, clusterUid: string): void {
    const decision = progress.count(this.#options.informer.state(), clusterUid);
    if (decision?.obstacle) this.#consequences.obstructed(key, clusterUid);
    this.gated[decision?.intents.some(({ isGated }) => isGated) ? 'add' : 'delete'](clusterUid, key);
  }

  async #write(template: Template, progress: ObjectProgress): Promise<void> {
    const { cache, objects, informer, reportWrites } = this.#options;
    const { index, now } = informer.state();
    const { key, object } = template;
    const record = cache.get<ObjectRecord>(storedKey(key))?.value;
    if (!record) return;
    const groups = progress.sumUp(index, template);
    this.#announcer.announce(template, progress, groups);
    if (!showsFleetStatus(index.kinds.byGroupKind(parseKey(key).groupKind))) return;
    const observed = observedOf(object, groups.map(targetOf), record.observed, now);
    if (jsonEqual(observed, record.observed)) return;
    await reportWrites.take();
    this.#term.assertLeading();
    await objects.observe(storedKey(key), object.metadata.uid ?? '', () => observed);
  }
}
