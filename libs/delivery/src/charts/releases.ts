import type { ObjectKey } from '@umbra/api';
import type { KubeObject } from '@umbra/kube';
import { MultiMap } from '../index/multimap.js';
import type { StoreView } from '../schema.js';
import {
  CHART_OBJECTS,
  parseReleaseKey,
  releaseKey,
  RELEASES,
  RENDERS,
  type Release,
  type Render,
  type RenderedObject,
} from './records.js';

/** How a release has an object. */
export type Holding = { apiVersion: string } & (
  | { as: 'object'; digest: string }
  | ({ as: 'hook' } & Release['hooks'][ObjectKey])
  | ({ as: 'leaving' } & Release['leaving'][ObjectKey])
);

const NOTHING: ReadonlyMap<ObjectKey, RenderedObject> = new Map();
const byKey = new WeakMap<Render, ReadonlyMap<ObjectKey, RenderedObject>>();

/** The stored releases, indexed by the objects that they have. A render is stored before any release names it. */
export class Releases {
  readonly #stored: StoreView;
  /** For each HelmChart and object: the apiVersion, and in how many clusters the chart has the object. */
  readonly #counts = new Map<ObjectKey, Map<ObjectKey, { apiVersion: string; count: number }>>();
  readonly #charts = new MultiMap<ObjectKey, ObjectKey>();
  /** What was counted for each stored release, since its render may be gone by the time that it is counted out. */
  readonly #counted = new Map<string, readonly ObjectKey[]>();
  /** The stored releases that name a render which has not been seen, as happens while the store is listed again. */
  readonly incomplete = new Set<string>();

  constructor(stored: StoreView) {
    this.#stored = stored;
    for (const { key, value } of stored.list<Release>(RELEASES)) this.set(key, value);
  }

  get(chart: ObjectKey, clusterUid: string): Release | undefined {
    return this.#stored.get<Release>(releaseKey(chart, clusterUid))?.value;
  }

  render(id: string | undefined): Render | undefined {
    return id === undefined ? undefined : this.#stored.get<Render>(`${RENDERS}/${id}`)?.value;
  }

  object(digest: string): KubeObject | undefined {
    return this.#stored.get<KubeObject>(`${CHART_OBJECTS}/${digest}`)?.value;
  }

  objectsOf(id: string | undefined): ReadonlyMap<ObjectKey, RenderedObject> {
    const render = this.render(id);
    if (!render) return NOTHING;
    const objects = byKey.get(render) ?? new Map(render.objects.map((object) => [object.key, object]));
    byKey.set(render, objects);
    return objects;
  }

  /** The HelmCharts that have an object in any cluster. */
  chartsOf(key: ObjectKey): ReadonlySet<ObjectKey> {
    return this.#charts.get(key);
  }

  /** The objects that a HelmChart has in any cluster. */
  keysOf(chart: ObjectKey): ReadonlyMap<ObjectKey, { apiVersion: string }> {
    return this.#counts.get(chart) ?? NOTHING;
  }

  holdingOf(release: Release, key: ObjectKey): Holding | undefined {
    const [hook, leaving] = [release.hooks[key], release.leaving[key]];
    if (hook) return { as: 'hook', ...hook };
    const [definition, object] = [release.definitions, release.objects].map((id) => this.objectsOf(id).get(key));
    const sent = definition?.isDefinition ? definition : object && isOrdinary(object) ? object : undefined;
    if (sent) return { as: 'object', apiVersion: sent.apiVersion, digest: sent.digest };
    return leaving && { as: 'leaving', ...leaving };
  }

  holdings(release: Release): Map<ObjectKey, Holding> {
    const keys = [release.definitions, release.objects].flatMap((id) => [...this.objectsOf(id).keys()]);
    const holdings = new Map<ObjectKey, Holding>();
    for (const key of [...keys, ...Object.keys({ ...release.hooks, ...release.leaving })]) {
      const holding = this.holdingOf(release, key);
      if (holding) holdings.set(key, holding);
    }
    return holdings;
  }

  /** Gives the objects that the release had or has, and those of them that its HelmChart has gained or lost altogether. */
  set(stored: string, release: Release | undefined): { touched: ObjectKey[]; flipped: ObjectKey[] } {
    const { chart } = parseReleaseKey(stored);
    const counts = this.#counts.get(chart) ?? new Map<ObjectKey, { apiVersion: string; count: number }>();
    const before = this.#counted.get(stored) ?? [];
    const after = release ? this.holdings(release) : NOTHING;
    const lacksRender = [release?.definitions, release?.objects].some((id) => id && !this.render(id));
    this.incomplete[lacksRender ? 'add' : 'delete'](stored);
    const flipped: ObjectKey[] = [];
    for (const [key, { apiVersion }] of after) {
      const { count = 0 } = counts.get(key) ?? {};
      counts.set(key, { apiVersion, count: count + 1 });
      if (count === 0) flipped.push(key);
    }
    for (const key of before) {
      const found = counts.get(key);
      if (found && --found.count === 0 && counts.delete(key)) flipped.push(key);
    }
    for (const key of flipped) this.#charts[counts.has(key) ? 'add' : 'delete'](key, chart);
    if (counts.size > 0) this.#counts.set(chart, counts);
    else this.#counts.delete(chart);
    if (release) this.#counted.set(stored, [...after.keys()]);
    else this.#counted.delete(stored);
    return { touched: [...new Set([...before, ...after.keys()])], flipped };
  }
}

export const isOrdinary = ({ hook, isDefinition }: RenderedObject): boolean => !hook && !isDefinition;
