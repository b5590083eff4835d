import { eachAtOnce } from '@umbra/runtime';
import { ABSENT, HistoryCompacted, RevisionConflict, type Change, type Entry, type Store } from '@umbra/store';
import { cutIntoPages } from './cut.js';
import { digestOfPage, headerIn, pageKey, pageName, PAGES, parsePageName, RESERVATION, type Header } from './format.js';
import { PageTable } from './page-table.js';

const CONCURRENT_WRITES = 16;

export type PageSizes = {
  /** A value of up to this many bytes is stored as it is. */
  wholeBytes: number;
  pageBytes: number;
};
const SIZES: PageSizes = { wholeBytes: 256 * 1024, pageBytes: 32 * 1024 };

/**
 * A store in which the values under some prefixes may have any size. A large one is stored as pages, and then as a header
 * that names them. The header's compare-and-swap is the write, so a crash or a rival at any point leaves a whole value.
 * Readers see neither pages nor headers. It serves one watch cache, whose list and watch keep its table of pages current.
 */
export class PagedStore implements Store {
  readonly shared: boolean;
  readonly reportWritesPerSecond: number | undefined;
  readonly #store: Store;
  readonly #isPageable: (key: string) => boolean;
  readonly #sizes: PageSizes;
  #table: PageTable;

  /** Pages are not encrypted, so no prefix may be one whose values are. */
  constructor(store: Store, prefixes: readonly string[], sizes = SIZES) {
    this.shared = store.shared;
    this.reportWritesPerSecond = store.reportWritesPerSecond;
    this.#store = store;
    this.#isPageable = (key) => prefixes.some((prefix) => key.startsWith(prefix));
    this.#sizes = sizes;
    this.#table = new PageTable(this.#isPageable);
  }

  async get(key: string): Promise<Entry | undefined> {
    const entry = await this.#store.get(key);
    if (!entry || !this.#isPageable(key) || !headerIn(entry.value)) return entry;
    let whole: Entry | undefined;
    await this.#read((found) => found.key === key && (whole = found));
    return whole;
  }

  async list(prefix: string, visit: (entry: Entry) => void): Promise<number> {
    const table = await this.#read((entry) => entry.key.startsWith(prefix) && visit(entry));
    if (prefix === '') this.#table = table;
    return table.revision;
  }

  put(key: string, value: string, expected: number): Promise<number> {
    if (!this.#isPageable(key)) return this.#store.put(key, value, expected);
    const known = this.#table.record(key);
    const replaced = expected === ABSENT && known?.pages?.size === 0 ? known.revision : expected;
    return Buffer.byteLength(value) > this.#sizes.wholeBytes
      ? this.#putPages(key, value, replaced)
      : this.#store.put(key, value, replaced);
  }

  delete(key: string, expected: number): Promise<number> {
    return this.#store.delete(key, expected);
  }

  async *watch(revision: number, signal: AbortSignal): AsyncGenerator<Change[]> {
    const table = this.#table;
    if (revision !== table.revision) throw new HistoryCompacted(`the pages at revision ${revision} are not known`);
    for await (const changes of this.#store.watch(revision, signal)) {
      let shown: Change[];
      try {
        // A page is passed on as a deletion, because a watcher must still reach its revision.
        shown = changes.map((change) => {
          const value = table.absorb(change);
          return value === change.value ? change : { ...change, value };
        });
      } catch (error) {
        // The table is between two revisions now, so the watcher has to list again.
        this.#table = new PageTable(this.#isPageable);
        throw error;
      }
      table.revision = changes.at(-1)?.revision ?? table.revision;
      yield shown;
    }
  }

  revision(): Promise<number> {
    return this.#store.revision();
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  /** The pages that no record will need again, and reservations that were given up. They are for the leader to delete. */
  leftOvers(): { key: string; revision: number }[] {
    return this.#table.leftOvers();
  }

  /** Only one list of the whole store shows headers and pages as they stood together. */
  async #read(visit: (entry: Entry) => unknown): Promise<PageTable> {
    const table = new PageTable(this.#isPageable);
    const pageable: Entry[] = [];
    table.revision = await this.#store.list('', (entry) => {
      if (entry.key.startsWith(PAGES)) table.absorb(entry);
      else if (this.#isPageable(entry.key)) pageable.push(entry);
      else visit(entry);
    });
    for (const entry of pageable) {
      const value = table.absorb(entry);
      if (value !== undefined) visit({ ...entry, value });
    }
    return table;
  }

  async #putPages(key: string, value: string, expected: number): Promise<number> {
    // A key can be absent again and again, so pages with that for a base could never be known to be left over.
    const base = expected === ABSENT ? await this.#store.put(key, RESERVATION, ABSENT) : expected;
    const table = this.#table;
    const known = table.record(key);
    if (known && known.revision > base) throw new RevisionConflict(`${key} is not at revision ${expected}`);
    // Only the pages of the very header that is replaced are sure to be there for as long as this write can succeed.
    const kept = known?.revision === base ? [...(known.pages ?? [])].filter((name) => table.hasPage(key, name)) : [];
    const names = new Map(kept.map((name) => [parsePageName(name).digest, name]));
    const added = new Map<string, Buffer>();
    const pages = cutIntoPages(Buffer.from(value), this.#sizes.pageBytes).map((page) => {
      const digest = digestOfPage(page);
      const name = names.get(digest) ?? pageName(base, digest);
      if (!names.has(digest)) added.set(name, page);
      return name;
    });
    await eachAtOnce(added, CONCURRENT_WRITES, ([name, page]) =>
      this.#store.put(pageKey(key, name), page.toString(), ABSENT).catch((error: unknown) => {
        // An earlier attempt, or a rival, has stored the same text for the same base.
        if (!(error instanceof RevisionConflict)) throw error;
      }),
    );
    return this.#store.put(key, JSON.stringify({ pages } satisfies Header), base);
  }
}
