import {
  badRequest,
  matchesLabelSelector,
  parseFieldSelector,
  parseLabelSelector,
  type JsonObject,
  type KubeObject,
} from '@umbra/kube';
import type { ReadSource } from '../strategy.js';
import { collectionOf, recordKey, type Cached, type ObjectRecord } from '../record.js';
import { inVersion, masked } from '../show.js';
import type { Exchange } from './exchange.js';

/** An object as one caller sees it. */
export type Row = { object: KubeObject; summary?: JsonObject };

/** Gives the row for a record that the caller may see and the request selects. */
export type Select = (source: ReadSource, record: Cached | undefined) => Row | undefined;

export function storedSource({
  api: { cache, objects },
  call: { kind, info, user },
  strategy,
  namespace,
}: Exchange): ReadSource<ObjectRecord> {
  const collection = collectionOf(kind.groupKind);
  const find = (home: string, name: string): Cached<ObjectRecord> | undefined =>
    cache.get(recordKey(kind.groupKind, home, name));
  return {
    collection,
    find,
    candidates: () => {
      if (info.name !== '' && (namespace !== '' || !kind.namespaced)) return [find(namespace, info.name) ?? []].flat();
      const all = cache.list<ObjectRecord>(collection);
      return namespace === '' ? all : [...all].filter(({ value }) => value.object.metadata.namespace === namespace);
    },
    show: (record) => masked(objects.show(record), user, strategy),
    summary: (record) => record.value.observed?.summary,
  };
}

export function sourcesOf(exchange: Exchange): ReadSource[] {
  const stored = storedSource(exchange);
  // A cluster's view holds only what that cluster reported.
  return exchange.strategy.sources?.(exchange.call, stored) ?? (exchange.call.cluster === undefined ? [stored] : []);
}

export function findRow(exchange: Exchange): Row | undefined {
  const { kind, info } = exchange.call;
  for (const source of sourcesOf(exchange)) {
    const record = source.find(exchange.namespace, info.name);
    const object = record && source.show(record);
    if (object) return { object: inVersion(object, kind), summary: source.summary?.(record) };
  }
  return undefined;
}

export function selection({ query, call: { kind, info }, namespace }: Exchange): Select {
  const labels = parseLabelSelector(query.get('labelSelector') ?? '');
  const requirements = parseFieldSelector(query.get('fieldSelector') ?? '');
  if (info.name !== '') requirements.push({ field: 'metadata.name', value: info.name, equal: true });
  if (namespace !== '') requirements.push({ field: 'metadata.namespace', value: namespace, equal: true });

  const readers = new Map<string, (object: KubeObject) => string>([
    ['metadata.name', ({ metadata }) => metadata.name],
    ['metadata.namespace', ({ metadata }) => metadata.namespace ?? ''],
    ...Object.entries(kind.selectableFields ?? {}),
  ]);
  const tests = requirements.map(({ field, value, equal }) => {
    const read = readers.get(field);
    if (!read)
      throw badRequest(`field label not supported: ${field}; ${kind.plural} support ${[...readers.keys()].join(', ')}`);
    const byAlias = field === 'metadata.name' && equal;
    return (object: KubeObject, source: ReadSource, record: Cached): boolean =>
      (read(object) === value) === equal || (byAlias && source.alias?.(record) === value);
  });

  return (source, record) => {
    const shown = record && source.mayMatch?.(record, labels) !== false ? source.show(record) : undefined;
    if (!record || !shown || !matchesLabelSelector(labels, shown.metadata.labels)) return undefined;
    const object = inVersion(shown, kind);
    return tests.every((test) => test(object, source, record))
      ? { object, summary: source.summary?.(record) }
      : undefined;
  };
}
