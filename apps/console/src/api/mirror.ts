import { LABEL } from '@umbra/api';
import type { ObjectClient, ObjectType } from '@umbra/client/portable';
import { messageOf, type KubeObject } from '@umbra/kube';
import { backoffMs, sleep } from '@umbra/runtime';
import { Observable } from './observable.js';

/** Where to watch: the hub, or one cluster live (`proxy`, the default) or as it last reported (`shadow`). */
export type Source = {
  namespace?: string;
  cluster?: string;
  via?: 'proxy' | 'shadow';
  /** Labels each object with its cluster, as the hub labels a report. */ isLabelled?: true;
};

export type Watched = ObjectType & { sources: Source[]; labelSelector?: string; fieldSelector?: string };

/** A refused source shows nothing. One that has only broken goes on showing what it had. */
export type Failure = { source: Source; message: string; isRefusal: boolean };

export type View<T = KubeObject> = {
  /** By namespace and name. Nothing until every source has answered, or failed. */
  items: T[] | undefined;
  failures: Failure[];
  /** How many listings have ended. The hub ends a watch when its reader's rights change, and so causes one. */
  listings: number;
};

export const NO_VIEW: View<never> = { items: undefined, failures: [], listings: 0 };

const PAGE_SIZE = 2500;
/** Rights can be given at any time, but each refusal is a line in the audit log. */
const AFTER_REFUSAL = { firstMs: 2000, maxMs: 120_000 };
/** The more there is to draw, the longer changes gather. */
const pauseMs = (objects: number): number => Math.min(1000, 50 + objects / 10);

export const byName = new Intl.Collator('en', { numeric: true }).compare;

type Feed = { source: Source; objects: Map<string, KubeObject> | undefined; order?: string[]; failure?: Failure };

/** A collection from several sources, kept up to date by a watch of each. */
export class Mirror {
  readonly view = new Observable<View>(NO_VIEW);
  readonly #feeds: Feed[];
  #listings = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    { sources, ...watched }: Watched,
    clientOf: (source: Source) => Pick<ObjectClient, 'watch'>,
    signal: AbortSignal,
  ) {
    this.#feeds = sources.map((source) => ({ source, objects: undefined }));
    for (const feed of this.#feeds) void this.#follow(feed, clientOf, watched, signal);
    this.#publish();
  }

  async #follow(
    feed: Feed,
    clientOf: (source: Source) => Pick<ObjectClient, 'watch'>,
    { apiVersion, kind, ...selectors }: Omit<Watched, 'sources'>,
    signal: AbortSignal,
  ): Promise<void> {
    const { source } = feed;
    const fail = (error: unknown, isRefusal: boolean): void => {
      feed.failure = { source, message: messageOf(error), isRefusal };
      this.#publish();
    };
    const options = {
      ...selectors,
      signal,
      limit: PAGE_SIZE,
      relist: true,
      onError: (error: Error) => fail(error, false),
    };
    for (let refusals = 0; !signal.aborted; refusals++) {
      let objects = new Map<string, KubeObject>();
      try {
        for await (const event of clientOf(source).watch({ apiVersion, kind, namespace: source.namespace }, options)) {
          if (event.type === 'RESYNC') objects = new Map();
          else if (event.type === 'SYNCED') {
            Object.assign(feed, { objects, order: undefined, failure: undefined });
            refusals = 0;
            this.#listings++;
            this.#publish();
          } else {
            const { namespace = '', name } = event.object.metadata;
            const key = `${namespace}/${name}`;
            if (event.type === 'DELETED' || !objects.has(key)) feed.order = undefined;
            if (event.type === 'DELETED') objects.delete(key);
            else objects.set(key, keptOf(event.object, source));
            if (objects === feed.objects) this.#timer ??= setTimeout(() => this.#publish(), pauseMs(objects.size));
          }
        }
      } catch (error) {
        Object.assign(feed, { objects: new Map(), order: undefined });
        fail(error, true);
      }
      await sleep(backoffMs(AFTER_REFUSAL, refusals), signal);
    }
  }

  #publish(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const itemsOf = (feed: Feed): KubeObject[] =>
      (feed.order ??= [...(feed.objects?.keys() ?? [])].sort(byName)).flatMap((key) => feed.objects?.get(key) ?? []);
    // That the hub has not answered must not look as if it had nothing.
    const isFilled = this.#feeds.every(({ objects, failure, source }) => objects ?? (failure && source.cluster));
    this.view.set({
      items: isFilled ? this.#feeds.flatMap(itemsOf) : undefined,
      failures: this.#feeds.flatMap(({ failure }) => failure ?? []),
      listings: this.#listings,
    });
  }
}

/** No view shows managed fields. */
function keptOf(object: KubeObject, { cluster, isLabelled }: Source): KubeObject {
  const { managedFields, ...metadata } = object.metadata;
  if (cluster && isLabelled) metadata.labels = { ...metadata.labels, [LABEL.cluster]: cluster };
  return { ...object, metadata };
}
