import type { ObjectKey } from '@umbra/api';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { OverrideRecord } from '../index/override-record.js';
import type { Source, Template } from '../index/source.js';
import type { History } from './history.js';

export type Content = {
  template: Template;
  /** Whether a feed selects it, or it is a check. Otherwise it is only a dependency. */
  isFed: boolean;
  isCheck: boolean;
  /** ApplyLater overrides that were written by this time are in effect. */
  activeUpTo: number;
};

/** All that a source sends at one moment: in one of its Revisions, or now, which is called its head. */
export interface Snapshot {
  /** Absent for the head. */
  readonly revision: number | undefined;
  content(key: ObjectKey): Content | undefined;
  /** The overrides of a template that have one place, as `placeOf` gives it. */
  overrides(key: ObjectKey, place: string): Iterable<OverrideRecord>;
  /** The templates that bring one along. */
  usersOf(key: ObjectKey): Iterable<ObjectKey>;
}

export class Head implements Snapshot {
  readonly revision = undefined;
  readonly #index: DeliveryIndex;
  readonly #source: Source;

  constructor(index: DeliveryIndex, source: Source) {
    this.#index = index;
    this.#source = source;
  }

  content(key: ObjectKey): Content | undefined {
    const { selections, templates, ledgers } = this.#index;
    const { id, changedAt } = this.#source;
    const { wanted, checks } = selections.get(id) ?? {};
    const template = wanted?.has(key) ? templates.get(key) : undefined;
    if (!template) return undefined;
    const activeUpTo = Math.max(template.changedAt, changedAt, ledgers.entries(id).get(key)?.since ?? 0);
    return { template, isFed: wanted?.get(key) === undefined, isCheck: checks?.has(key) === true, activeUpTo };
  }

  overrides(key: ObjectKey, place: string): Iterable<OverrideRecord> {
    return this.#index.overrides.of(key, place);
  }

  usersOf(key: ObjectKey): Iterable<ObjectKey> {
    return this.#index.selections.get(this.#source.id)?.users.get(key) ?? [];
  }
}

export class Recorded implements Snapshot {
  readonly #history: History;

  constructor(
    history: History,
    readonly revision: number,
  ) {
    this.#history = history;
  }

  content(key: ObjectKey): Content | undefined {
    const part = this.#history.templateAt(key, this.revision);
    if (!part) return undefined;
    const { object, writer, changedAt, via, activeUpTo, isCheck = false } = part;
    return { template: { key, object, writer, changedAt }, isFed: via === undefined, isCheck, activeUpTo };
  }

  *overrides(key: ObjectKey, place: string): Generator<OverrideRecord> {
    for (const id of this.#history.overridesOf(key, place)) {
      const part = this.#history.at(id, this.revision);
      if (part?.type === 'override') yield part.override;
    }
  }

  usersOf(key: ObjectKey): Iterable<ObjectKey> {
    return this.#history.usersOf(key, this.revision);
  }
}
