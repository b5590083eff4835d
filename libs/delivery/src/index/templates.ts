import { definedKind, isHubOnly, parseKey, type ObjectKey } from '@umbra/api';
import { collectionOf, OBJECTS, type Cached, type ObjectRecord } from '@umbra/apiserver';
import { withValueAt, type KubeObject } from '@umbra/kube';
import { isTemplateKind, KIND, storedKey, type StoreView } from '../schema.js';
import { tableOver, type Table } from './layered-map.js';
import { MultiMap } from './multimap.js';
import type { Template } from './source.js';

/** Only an object that was once hub-only has a stored status. */
const withoutStatus = (object: KubeObject): KubeObject =>
  object.status === undefined ? object : withValueAt(object, ['status'], undefined);

/** The stored templates, and those that the hub makes for Grants. */
export class Templates {
  readonly #records: StoreView;
  /** A template keeps its identity until an author changes it, so what is worked out from it can be memoised. */
  readonly #known: Table<ObjectKey, Template>;
  readonly #byNamespace: MultiMap<string, ObjectKey>;
  /** The hub-only definitions, each with the kind that it defines. */
  readonly #hubOnly: Map<ObjectKey, string>;
  #hubOnlyKinds: ReadonlySet<string>;
  readonly #synthetic: Table<ObjectKey, Template>;

  constructor(records: StoreView, base?: Templates) {
    this.#records = records;
    this.#known = tableOver(base && base.#known);
    this.#byNamespace = new MultiMap(base && base.#byNamespace);
    this.#synthetic = tableOver(base && base.#synthetic);
    this.#hubOnly = new Map(base && base.#hubOnly);
    this.#hubOnlyKinds = new Set(this.#hubOnly.values());
    if (base) return;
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
    if (!record || !isTemplateKind(parseKey(key).groupKind) || this.isHubOnly(key)) return undefined;
    template = { key, object: withoutStatus(record.object), writer: record.writer, changedAt: record.changedAt };
    this.#known.set(key, template);
    return template;
  }

  /** Whether this is a hub-only definition, or would be one of its objects. Neither is a template. */
  isHubOnly(key: ObjectKey): boolean {
    return this.#hubOnly.size > 0 && (this.#hubOnly.has(key) || this.#hubOnlyKinds.has(parseKey(key).groupKind));
  }

  /** The keys in one namespace, or of cluster-scoped templates for the empty string, of one kind or of all. */
  keysIn(namespace: string, groupKind?: string): ObjectKey[] {
    const keys = [...this.#byNamespace.get(namespace)];
    return groupKind === undefined ? keys : keys.filter((key) => key.startsWith(`${groupKind}/`));
  }

  refresh(key: ObjectKey): void {
    this.#known.delete(key);
    const object = this.#records.get<ObjectRecord>(storedKey(key))?.value.object;
    const { groupKind, namespace } = parseKey(key);
    if (object) this.#byNamespace.add(namespace, key);
    else this.#byNamespace.delete(namespace, key);
    if (groupKind === KIND.definition) this.#noteDefinition(key, object);
  }

  replaceSynthetic(before: readonly Template[], after: readonly Template[]): void {
    for (const { key } of before) this.#synthetic.delete(key);
    for (const template of after) this.#synthetic.set(template.key, template);
  }

  #noteDefinition(key: ObjectKey, definition: KubeObject | undefined): void {
    if (definition && isHubOnly(definition)) {
      const groupKind = definedKind(definition);
      this.#hubOnly.set(key, groupKind);
      for (const record of this.#records.list(collectionOf(groupKind)))
        this.#known.delete(record.key.slice(OBJECTS.length));
    } else if (!this.#hubOnly.delete(key)) return;
    this.#hubOnlyKinds = new Set(this.#hubOnly.values());
  }

  *#stored(): Generator<Cached<ObjectRecord>> {
    for (const collection of this.#records.collections()) {
      if (collection.startsWith(OBJECTS) && isTemplateKind(collection.slice(OBJECTS.length)))
        yield* this.#records.list<ObjectRecord>(collection);
    }
  }
}
