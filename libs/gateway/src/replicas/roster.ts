const PAGE_SIZE = 500;

/** The clusters that are connected to this replica, in pages. Each stays on its page, so that a change rewrites one. */
export class Roster {
  readonly #pages: Set<string>[] = [];

  add(clusterUid: string): void {
    if (this.#pages.some((page) => page.has(clusterUid))) return;
    const page = this.#pages.find(({ size }) => size < PAGE_SIZE);
    if (page) page.add(clusterUid);
    else this.#pages.push(new Set([clusterUid]));
  }

  delete(clusterUid: string): void {
    for (const page of this.#pages) page.delete(clusterUid);
  }

  pages(): string[][] {
    return this.#pages.map((page) => [...page]);
  }
}
