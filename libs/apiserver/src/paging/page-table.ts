import { StoreRefused, type Change, type Entry } from '@umbra/store';
import { headerIn, joinPages, pageKey, PAGES, parsePageKey, parsePageName } from './format.js';

/** Any write is long over by then. If one is not, deleting its reservation only makes it fail. */
const RESERVATION_MS = 60_000;

/** A record that may be paged. It has `pages` if it is, and an empty set if its key is only reserved. */
type Known = { revision: number; pages?: ReadonlySet<string>; seenAt?: number };

/** The pages and the headers of a store, as they all stood at one revision. */
export class PageTable {
  revision = 0;
  readonly #isPageable: (key: string) => boolean;
  readonly #pages = new Map<string, Entry>();
  readonly #records = new Map<string, Known>();

  constructor(isPageable: (key: string) => boolean) {
    this.#isPageable = isPageable;
  }

  record(key: string): Known | undefined {
    return this.#records.get(key);
  }

  hasPage(recordKey: string, name: string): boolean {
    return this.#pages.has(pageKey(recordKey, name));
  }

  /** Takes in a write, and gives the value that readers are to see at its key. A page and a reservation have none. */
  absorb({ key, value, revision }: Change): string | undefined {
    if (key.startsWith(PAGES)) {
      if (value === undefined) this.#pages.delete(key);
      else this.#pages.set(key, { key, value, revision });
      return undefined;
    }
    if (!this.#isPageable(key)) return value;
    const header = value === undefined ? undefined : headerIn(value);
    if (!header) {
      if (value === undefined) this.#records.delete(key);
      else this.#records.set(key, { revision });
      return value;
    }
    this.#records.set(key, { revision, pages: new Set(header.pages), seenAt: performance.now() });
    const texts = header.pages.map((name) => {
      const page = this.#pages.get(pageKey(key, name));
      if (!page) throw new StoreRefused(`the stored record ${key} has lost its page ${name}: restore a backup`);
      return page.value;
    });
    return texts.length > 0 ? joinPages(header, texts) : undefined;
  }

  /**
   * What can be deleted, however far behind the store this table is. A header names only pages of the header that it
   * replaces, and pages whose base is the revision that it replaces. A record never returns to a revision. So a page
   * that its record does not name, and whose base the record has left, can be named by no write that will ever succeed.
   */
  leftOvers(): { key: string; revision: number }[] {
    const pages = [...this.#pages.values()].filter(({ key }) => {
      const { recordKey, name } = parsePageKey(key);
      const record = this.#records.get(recordKey);
      return !record?.pages?.has(name) && record?.revision !== parsePageName(name).base;
    });
    const reservations = [...this.#records].flatMap(([key, { revision, pages: named, seenAt = Infinity }]) =>
      named?.size === 0 && performance.now() - seenAt > RESERVATION_MS ? { key, revision } : [],
    );
    return [...pages, ...reservations];
  }
}
