import { keyOf, objectKey, type ObjectKey, type Override } from '@umbra/api';
import { collectionOf } from '@umbra/apiserver';
import { OVERRIDE_KINDS, type StoreView } from '../schema.js';
import { tableOver, type Table } from './layered-map.js';
import { MultiMap } from './multimap.js';
import { inScope } from './feeds.js';
import { feedKeyOf, feedScopeOf, notesOf, patches, placeOf, type OverrideRecord } from './override-record.js';
import { withSecretValues, secretsOf } from './override-values.js';
import type { Templates } from './templates.js';

const NONE: ReadonlySet<OverrideRecord> = new Set();

/** Overrides, Globalizations and Localizations, by the templates that they change. */
export class Overrides {
  readonly #templates: Templates;
  /** By stored key: each as it is stored, and with the values of its Secrets. */
  readonly #records: Table<string, { stored: OverrideRecord; resolved: OverrideRecord }>;
  /** By feed, and by feed and place, so that a Localization for each of many clusters costs each nothing. */
  readonly #byFeed: MultiMap<string, OverrideRecord>;
  readonly #bySecret: MultiMap<ObjectKey, string>;

  constructor(records: StoreView, templates: Templates, base?: Overrides) {
    this.#templates = templates;
    this.#records = tableOver(base && base.#records);
    this.#byFeed = new MultiMap(base && base.#byFeed);
    this.#bySecret = new MultiMap(base && base.#bySecret);
    if (base) return;
    for (const groupKind of OVERRIDE_KINDS) {
      for (const { key, value } of records.list<OverrideRecord>(collectionOf(groupKind))) this.set(key, value);
    }
  }

  all(): OverrideRecord[] {
    return Array.from(this.#records.values(), ({ resolved }) => resolved);
  }

  /** All of a template's, or those of one place. */
  of(key: ObjectKey, place?: string): ReadonlySet<OverrideRecord> {
    if (this.#records.size === 0) return NONE;
    const suffix = place === undefined ? '' : ` ${place}`;
    const named = this.#byFeed.get(key + suffix);
    const selecting = this.#byFeed.get(key.slice(0, key.lastIndexOf('/') + 1) + suffix);
    const template = selecting.size > 0 ? this.#templates.get(key)?.object : undefined;
    if (!template) return named;
    const selects = (record: OverrideRecord): boolean =>
      notesOf(record).versions.some(({ spec }) => patches(record.object, spec, template));
    return new Set([...named, ...[...selecting].filter(selects)]);
  }

  /** The templates on the hub that an override with this spec is for. */
  templatesOf(override: Override, spec = override.spec): ObjectKey[] {
    const scope = feedScopeOf(override, spec);
    if (!scope) return [];
    const { groupKind, namespace, name } = scope;
    const keys =
      name === undefined ? this.#templates.keysIn(namespace, groupKind) : [objectKey(groupKind, namespace, name)];
    return keys.filter((key) => {
      const template = this.#templates.get(key);
      return template && inScope(scope, template.object);
    });
  }

  /** Gives the templates that are affected. */
  set(storedKey: string, stored: OverrideRecord | undefined): ObjectKey[] {
    const before = this.#records.get(storedKey)?.resolved;
    const resolved = stored && withSecretValues(stored, this.#templates);
    if (stored && resolved) this.#records.set(storedKey, { stored, resolved });
    else this.#records.delete(storedKey);
    return [...this.#index(storedKey, before, 'delete'), ...this.#index(storedKey, resolved, 'add')];
  }

  /** Takes in a change to a template that overrides may take values from, and gives the templates that are affected. */
  templateChanged(key: ObjectKey): ObjectKey[] {
    return [...this.#bySecret.get(key)].flatMap((storedKey) =>
      this.set(storedKey, this.#records.get(storedKey)?.stored),
    );
  }

  #index(storedKey: string, record: OverrideRecord | undefined, operation: 'add' | 'delete'): ObjectKey[] {
    if (!record) return [];
    const { object } = record;
    return notesOf(record).versions.flatMap(({ spec }) => {
      const feed = feedKeyOf(object, spec);
      if (feed === undefined) return [];
      for (const name of [feed, `${feed} ${placeOf(keyOf(object))}`]) this.#byFeed[operation](name, record);
      for (const secret of secretsOf(object, spec)) this.#bySecret[operation](secret, storedKey);
      return this.templatesOf(object, spec);
    });
  }
}
