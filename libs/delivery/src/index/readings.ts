import type { Cached } from '@umbra/apiserver';
import { isObserved, sampleOf, type Health, type Interpreters } from '@umbra/interpreter';
import { groupKindOf, type KubeObject } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import type { StoredReport } from '../schema.js';

/** What status needs of a reported object. It is shared, and must not be changed. */
export type Reading = { live: KubeObject; observed: boolean; health: Health };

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

  constructor(interpreters: Interpreters) {
    this.#interpreters = interpreters;
  }

  of(report: Cached<StoredReport> | undefined): Reading | undefined {
    if (report?.value.object === undefined) return undefined;
    let reading = this.#byReport.get(report);
    if (!reading)
      this.#byReport.set(report, (reading = this.#read(JSON.parse(report.value.object) as KubeObject, report.value)));
    return reading;
  }

  /** The objects that a live object names, such as the Secrets of its pods. Only a removal asks. */
  namedIn(report: Cached<StoredReport>): readonly Named[] {
    let named = this.#names.get(report);
    if (named || report.value.object === undefined) return named ?? [];
    named = this.#interpreters
      .dependencies(JSON.parse(report.value.object) as KubeObject, () => undefined)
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

  #read(live: KubeObject, { eventReason }: StoredReport): Reading {
    const reading = {
      live: sampleOf(live),
      observed: isObserved(live),
      health: this.#interpreters.health(live, { eventReason }),
    };
    const content = JSON.stringify(reading);
    const same = this.#byContent.get(content);
    if (!same) this.#byContent.set(content, reading);
    return same ?? reading;
  }
}
