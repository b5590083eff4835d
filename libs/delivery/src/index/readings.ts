import type { Cached } from '@umbra/apiserver';
import { isObserved, sampleOf, type Health, type Interpreters } from '@umbra/interpreter';
import { groupKindOf, type KubeObject } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import type { StoredReport } from '../schema.js';
import { liveOf, SharedText } from '../reports/shared-text.js';

/** What status needs of a reported object. It is shared, and must not be changed. */
export type Reading = {
  /** Two readings with one number say the same. */
  number: number;
  live: KubeObject;
  observed: boolean;
  health: Health;
};

let readingsMade = 0;

export type Named = { groupKind: string; name: string };

/**
 * Parses each report once. Most clusters say the same of an object, and they share one reading: with one each, a large
 * fleet's heap holds millions of small objects, and requests wait while they are collected.
 */
export class Readings {
  readonly #interpreters: Interpreters;
  /** Not a WeakMap, which the garbage collector is slow over at this size. */
  readonly #byReport = new Map<Cached, Reading>();
  readonly #names = new Map<Cached, readonly Named[]>();
  readonly #byContent = new LRUCache<string, Reading>({
    maxSize: 1024 * 1024,
    sizeCalculation: (_reading, content) => content.length,
  });
  /** For the shapes of which every report reads the same, so that only the first is parsed. */
  readonly #byShape = new LRUCache<string, Reading>({
    maxSize: 4 * 1024 * 1024,
    sizeCalculation: (_reading, shape) => shape.length,
  });

  constructor(interpreters: Interpreters) {
    this.#interpreters = interpreters;
  }

  of(report: Cached<StoredReport> | undefined): Reading | undefined {
    if (report?.value.object === undefined) return undefined;
    const { object, eventReason } = report.value;
    const text = object instanceof SharedText && eventReason === undefined ? object : undefined;
    return (text && this.#byShape.get(text.shape)) ?? this.#byReport.get(report) ?? this.#read(report, text);
  }

  /** The objects that a live object names, such as the Secrets of its pods. Only a removal asks. */
  namedIn(report: Cached<StoredReport>): readonly Named[] {
    let named = this.#names.get(report);
    if (named || report.value.object === undefined) return named ?? [];
    named = this.#interpreters
      .dependencies(liveOf(report.value) as KubeObject, () => undefined)
      .flatMap((link) =>
        link.by === 'name' ? link.names.map((name) => ({ groupKind: groupKindOf(link), name })) : [],
      );
    this.#names.set(report, named);
    return named;
  }

  /** To be called when a report is replaced or deleted. */
  forget(report: Cached): void {
    this.#byReport.delete(report);
    this.#names.delete(report);
  }

  #read(report: Cached<StoredReport>, text: SharedText | undefined): Reading {
    const { eventReason } = report.value;
    const live = liveOf(report.value) as KubeObject;
    const reading = {
      live: sampleOf(live),
      observed: isObserved(live),
      health: this.#interpreters.health(live, { eventReason }),
    };
    const content = JSON.stringify(reading);
    let shared = this.#byContent.get(content);
    if (!shared) this.#byContent.set(content, (shared = { number: ++readingsMade, ...reading }));
    // No built-in rule judges by an identity, a time or an address, though one may quote it. An Interpreter's may do either.
    if (text && !text.showsIn(content) && !this.#interpreters.judges(live)) this.#byShape.set(text.shape, shared);
    this.#byReport.set(report, shared);
    return shared;
  }
}
