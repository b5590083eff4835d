import { parseKey, type ObjectKey } from '@umbra/api';
import { OBJECTS, type Cached, type ObjectRecord } from '@umbra/apiserver';
import { isTemplateKind, storedKey, type StoreView } from '../schema.js';
import { MultiMap } from './multimap.js';
import type { Template } from './source.js';

/** The stored templates, and those that the hub makes for Grants. */
export class Templates {
  readonly #records: StoreView;
  /** A template keeps its identity until an author changes it, so what is worked out from it can be memoised. */
  readonly #known = new Map<ObjectKey, Template>();
  readonly #byNamespace = new MultiMap<string, ObjectKey>();
  #synthetic = new Map<ObjectKey, Template>();

  constructor(records: StoreView) {
    this.#records = records;
    for (const { key } of this.#stored()) this.refresh(key.slice(OBJECTS.length));
  }

  /** The keys of those that show a status from clusters. */
  observed(): ObjectKey[] {
    return [...this.#stored()].flatMap(({ key, value }) => (value.observed ? key.slice(OBJECTS.length) : []));
  }

  get(key: ObjectKey): Template | undefined {
    let template = this.#known.get(key) ?? this.#synthetic.get(key);
    if (template) return template;
    const record = this.#records.get<ObjectRecord>(storedKey(key))?.value;
    if (!record || !isTemplateKind(parseKey(key).groupKind)) return undefined;
    template = { key, object: record.object, writer: record.writer, changedAt: record.changedAt };
    this.#known.set(key, template);
    return template;
  }

  /** The keys in one namespace, or of cluster-scoped templates for the empty string, of one kind or of all. */
  keysIn(namespace: string, groupKind?: string): ObjectKey[] {
    const keys = [...this.#byNamespace.get(namespace)];
    return groupKind === undefined ? keys : keys.filter((key) => key.startsWith(`${groupKind}/`));
  }

  refresh(key: ObjectKey): void {
    this.#known.delete(key);
    if (this.#records.get(storedKey(key))) this.#byNamespace.add(parseKey(key).namespace, key);
    else this.#byNamespace.delete(parseKey(key).namespace, key);
  }

  setSynthetic(templates: readonly Template[]): void {
    this.#synthetic = new Map(templates.map((template) => [template.key, template]));
  }

  *#stored(): Generator<Cached<ObjectRecord>> {
    for (const collection of this.#records.collections()) {
      if (collection.startsWith(OBJECTS) && isTemplateKind(collection.slice(OBJECTS.length)))
        yield* this.#records.list<ObjectRecord>(collection);
    }
  }
}
