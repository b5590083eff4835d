import { jsonEqual, withValueAt, type KubeObject, type Status } from '@umbra/kube';
import type { CacheChange, Cached } from '../record.js';
import type { ReadSource } from '../strategy.js';
import type { Exchange } from './exchange.js';
import { sourcesOf, storedSource, type Row, type Select } from './sources.js';

// How watches and writes treat derived objects: those that are not stored, but follow from another object's record.

function showsTheSame(a: Row | undefined, b: Row | undefined): boolean {
  const content = (row: Row | undefined): KubeObject | undefined =>
    row && withValueAt(row.object, ['metadata', 'resourceVersion'], undefined);
  return jsonEqual(content(a), content(b)) && jsonEqual(a?.summary, b?.summary);
}

/** A change to a stored record, as a change to each selected object that now shows differently. */
export function splitChange(source: ReadSource, change: CacheChange, select: Select): CacheChange[] {
  if (!source.split) return [change];
  const [before, after] = [change.previous, change.current].map(
    (stored) => new Map<string, Cached>(stored && source.split?.(stored).map((record) => [record.key, record])),
  );
  return [...new Set([...(before?.keys() ?? []), ...(after?.keys() ?? [])])]
    .map((key) => ({ ...change, key, previous: before?.get(key), current: after?.get(key) }))
    .filter(({ previous, current }) => !showsTheSame(select(source, previous), select(source, current)));
}

/** What the object that a request names follows from, if it is a derived one. */
export function derivationOf(exchange: Exchange): string | undefined {
  const { namespace, call } = exchange;
  if (storedSource(exchange).find(namespace, call.info.name)) return undefined;
  for (const source of sourcesOf(exchange)) {
    const record = source.derivation && source.find(namespace, call.info.name);
    if (record) return source.derivation?.(record);
  }
  return undefined;
}

/**
 * The reply to a delete of a derived object, which stays. `kubectl delete --all` deletes each listed object by name, so
 * a refusal would fail it. It then waits until no object of that name has the reply's UID, so the reply names none.
 */
export function declineDeletion(exchange: Exchange): Status | undefined {
  const derivation = derivationOf(exchange);
  if (derivation === undefined) return undefined;
  const { kind, info } = exchange.call;
  const message = `${kind.singular} ${info.name} was not deleted: it is ${derivation}, and goes when that does`;
  exchange.call.warn(message);
  const details = { name: info.name, group: kind.group || undefined, kind: kind.plural };
  return { kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Success', message, details };
}
