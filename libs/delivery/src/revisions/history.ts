import { type ObjectKey } from '@umbra/api';
import { editable, tableOver, type Table } from '../index/layered-map.js';
import { MultiMap } from '../index/multimap.js';
import type { StoreView } from '../schema.js';
import {
  parsePartId,
  parseRevisionKey,
  PARTS,
  REVISIONS,
  type Part,
  type PartId,
  type RevisionHeader,
  type TemplatePart,
} from './parts.js';
import { placeOf } from '../index/override-record.js';

/** A part, and the Revision that it was written for. */
export type Numbered = { number: number; part: Part };

const usesOf = (parts: readonly Numbered[]): ObjectKey[] =>
  parts.flatMap(({ part }) => (part.type === 'template' && part.uses) || []);

/** The stored Revisions of one source. */
export class History {
  /** The Revisions that are kept, newest first. */
  numbers: readonly number[];
  /** The IDs that have more than one part, or a removal: the only ones that pruning can take anything from. */
  readonly superseded: Set<PartId>;
  readonly #headers: Map<number, RevisionHeader>;
  /** Oldest first. */
  readonly #parts: Table<PartId, Numbered[]>;
  readonly #byNumber: MultiMap<number, PartId>;
  /** By template and, as `Overrides` has them, by template and place. */
  readonly #overrides: MultiMap<string, PartId>;
  readonly #users: MultiMap<ObjectKey, ObjectKey>;
  #templates = new WeakMap<RevisionHeader, Map<ObjectKey, TemplatePart>>();

  /** With `base`, it is a layer over that, which it never changes. */
  constructor(base?: History) {
    this.numbers = base?.numbers ?? [];
    this.superseded = new Set(base?.superseded);
    this.#headers = new Map(base && base.#headers);
    this.#parts = tableOver(base && base.#parts);
    this.#byNumber = new MultiMap(base && base.#byNumber);
    this.#overrides = new MultiMap(base && base.#overrides);
    this.#users = new MultiMap(base && base.#users);
  }

  /** 0 until the first Revision is cut. */
  get latest(): number {
    return this.numbers[0] ?? 0;
  }

  get isEmpty(): boolean {
    return this.#headers.size === 0 && this.#parts.keys().next().done === true;
  }

  header(number: number): RevisionHeader | undefined {
    return this.#headers.get(number);
  }

  ids(): IterableIterator<PartId> {
    return this.#parts.keys();
  }

  partsOf(id: PartId): readonly Numbered[] {
    return this.#parts.get(id) ?? [];
  }

  /** The part that a kept Revision has, whether its own or an earlier one's. */
  at(id: PartId, revision = this.latest): Part | undefined {
    return this.#parts.get(id)?.findLast(({ number }) => number <= revision)?.part;
  }

  templateAt(key: ObjectKey, revision = this.latest): TemplatePart | undefined {
    const part = this.at(key, revision);
    return part?.type === 'template' ? part : undefined;
  }

  /** The last version of a template that is known, even if it has been removed since. */
  lastTemplate(key: ObjectKey): TemplatePart | undefined {
    const found = this.partsOf(key).findLast(({ number, part }) => number <= this.latest && part.type === 'template');
    return found?.part as TemplatePart | undefined;
  }

  /** The templates of a kept Revision. */
  templatesAt(revision: number): Map<ObjectKey, TemplatePart> {
    const header = this.#headers.get(revision);
    let templates = header && this.#templates.get(header);
    if (!templates) {
      templates = new Map();
      for (const id of this.#parts.keys()) {
        const part = this.templateAt(id, revision);
        if (part) templates.set(id, part);
      }
      if (header) this.#templates.set(header, templates);
    }
    return templates;
  }

  writtenFor(number: number): ReadonlySet<PartId> {
    return this.#byNumber.get(number);
  }

  /** The IDs whose parts differ between two kept Revisions. */
  changedBetween(older: number, newer: number): Set<PartId> {
    const ids = new Set<PartId>();
    for (let number = older + 1; number <= newer; number++) for (const id of this.writtenFor(number)) ids.add(id);
    return ids;
  }

  /** The overrides that a template has had in any Revision: all, or those of one place. */
  overridesOf(key: ObjectKey, place?: string): ReadonlySet<PartId> {
    return this.#overrides.get(place === undefined ? key : `${key} ${place}`);
  }

  /** The templates that bring one along in a Revision. */
  *usersOf(key: ObjectKey, revision: number): Generator<ObjectKey> {
    const via = this.templateAt(key, revision)?.via;
    if (via !== undefined) yield via;
    for (const user of this.#users.get(key))
      if (user !== via && this.templateAt(user, revision)?.uses?.includes(key)) yield user;
  }

  setHeader(number: number, header: RevisionHeader | undefined): void {
    if (header) this.#headers.set(number, header);
    else this.#headers.delete(number);
    this.numbers = [...this.#headers.keys()].sort((a, b) => b - a);
  }

  setPart(number: number, id: PartId, part: Part | undefined): void {
    if (number <= this.latest) this.#templates = new WeakMap();
    const before = this.partsOf(id);
    const after = before.filter((other) => other.number !== number).concat(part ? { number, part } : []);
    after.sort((a, b) => a.number - b.number);
    if (after.length > 0) this.#parts.set(id, after);
    else this.#parts.delete(id);
    this.#byNumber[part ? 'add' : 'delete'](number, id);
    this.superseded[after.length > 1 || after[0]?.part.type === 'removal' ? 'add' : 'delete'](id);
    for (const used of usesOf(before)) this.#users.delete(used, id);
    for (const used of usesOf(after)) this.#users.add(used, id);
    const { key, overrideKey } = parsePartId(id);
    if (overrideKey === undefined) return;
    for (const place of [key, `${key} ${placeOf(overrideKey)}`])
      this.#overrides[after.length > 0 ? 'add' : 'delete'](place, id);
  }
}

const NO_HISTORY = new History();

/** Every source's History. */
export class Histories {
  readonly #bySource: Table<string, History>;

  constructor(records: StoreView, base?: Histories) {
    this.#bySource = tableOver(base && base.#bySource);
    if (base) return;
    for (const collection of [PARTS, REVISIONS])
      for (const { key, value } of records.list(collection)) this.set(key, value);
  }

  ids(): IterableIterator<string> {
    return this.#bySource.keys();
  }

  of(sourceId: string): History {
    return this.#bySource.get(sourceId) ?? NO_HISTORY;
  }

  /** Takes in a stored header or part. */
  set(storedKey: string, value: unknown): void {
    const { sourceId, number, id } = parseRevisionKey(storedKey);
    const history = editable(this.#bySource, sourceId, (base) => new History(base)) ?? new History();
    if (id === '') history.setHeader(number, value as RevisionHeader | undefined);
    else history.setPart(number, id, value as Part | undefined);
    if (history.isEmpty) this.#bySource.delete(sourceId);
    else this.#bySource.set(sourceId, history);
  }
}
