/** Clusters by UID. `all` stands for every one that may be concerned, without listing them. */
export type Scope = Iterable<string> | 'all';

/** The objects or sources whose status is to be worked out again, and in which clusters. */
export class Marks {
  readonly #scopes = new Map<string, Set<string> | 'all'>();

  get size(): number {
    return this.#scopes.size;
  }

  has(name: string): boolean {
    return this.#scopes.has(name);
  }

  names(): string[] {
    return [...this.#scopes.keys()];
  }

  add(name: string, scope: Scope): void {
    const marked = this.#scopes.get(name);
    if (marked === 'all') return;
    if (scope === 'all') this.#scopes.set(name, 'all');
    else if (!marked) this.#scopes.set(name, new Set(scope));
    else for (const uid of scope) marked.add(uid);
  }

  take(name: string): ReadonlySet<string> | 'all' {
    const scope = this.#scopes.get(name) ?? new Set();
    this.#scopes.delete(name);
    return scope;
  }
}
