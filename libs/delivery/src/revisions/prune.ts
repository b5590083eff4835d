import type { Steps } from '@umbra/kube';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { Source } from '../index/source.js';
import { intentOf } from '../orders/intent.js';
import type { Ledger } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { parsePartId, partKey } from './parts.js';
import { undoInForce } from './undo.js';

const DEFAULT_LIMIT = 10;

/** The Revisions past the limit, newest first. The latest always stays, since the next is cut from it. */
export function pastTheLimit(index: DeliveryIndex, { id, subscription }: Source): number[] {
  return index.histories.of(id).numbers.slice(Math.max(1, subscription.spec.revisionHistoryLimit ?? DEFAULT_LIMIT));
}

const inClusters = new WeakMap<Ledger, ReadonlySet<number | undefined>>();

/** The Revisions that a ledger names for any of its clusters. Most edits leave the ledger as it is. */
function inClustersOf(ledger: Ledger): ReadonlySet<number | undefined> {
  const found =
    inClusters.get(ledger) ??
    new Set([
      ...Object.values(ledger.seats).flatMap(({ revision, undoneFrom }) => [revision, undoneFrom]),
      ...Object.values(ledger.lastHealthy ?? {}).flat(),
    ]);
  inClusters.set(ledger, found);
  return found;
}

/** The Revisions that the ledger and the last undo refer to. */
function referredTo(state: DeliveryState, source: Source): (number | undefined)[] {
  const { index } = state;
  const { id } = source;
  const ledger = index.ledgers.get(id);
  const history = index.histories.of(id);
  return [
    ...(ledger ? inClustersOf(ledger) : []),
    ...(undoInForce(state, source)?.rejections.flatMap(({ base, revision }) => [base, revision]) ?? []),
    ...(ledger?.waves ?? []).flatMap(({ revision, status }) => [revision, status.next?.revision]),
    // A removal waits for the rest of its Revision.
    ...Array.from(index.ledgers.removing(id), (key) => history.at(key)?.from),
  ];
}

/** Whether some cluster has an object held at this Revision. That can only be one which the next Revision changed. */
function* isFallback(state: DeliveryState, source: Source, number: number, next: number): Steps<boolean> {
  const { ledgers, histories, clusters } = state.index;
  const ids = histories.of(source.id).changedBetween(number, next);
  const resumed = { ...state, assume: { resumed: true } };
  for (const key of new Set(Array.from(ids, (id) => parsePartId(id).key))) {
    for (const uid of ledgers.clusters(source.id)) {
      const cluster = clusters.get(uid);
      const intent = cluster && intentOf(resumed, source, key, cluster);
      if (intent?.action === 'apply' && intent.revision === number) return true;
      yield;
    }
  }
  return false;
}

/** The Revisions that are past the limit and not in use. `shown` are those that the source's Deliveries name. */
export function* unusedRevisions(
  state: DeliveryState,
  source: Source,
  shown: Iterable<number | undefined>,
): Steps<number[]> {
  const { index } = state;
  const { numbers, latest } = index.histories.of(source.id);
  const inUse = new Set([...shown, ...referredTo(state, source)]);
  const unused = [];
  for (const number of pastTheLimit(index, source).filter((number) => !inUse.has(number))) {
    const next = numbers[numbers.indexOf(number) - 1] ?? latest;
    if (!(yield* isFallback(state, source, number, next))) unused.push(number);
  }
  // An undo may have come between two steps.
  const referred = new Set(referredTo(state, index.source(source.id) ?? source));
  return unused.filter((number) => !referred.has(number));
}

/** The stored keys of the parts that no kept Revision has, or is compared with in its diff. */
export function unusedParts(index: DeliveryIndex, sourceId: string): string[] {
  const history = index.histories.of(sourceId);
  const { numbers, latest } = history;
  return [...history.superseded].flatMap((id) => {
    const parts = history.partsOf(id).filter(({ number }) => number <= latest);
    const unused = parts.filter(({ number, part }, at) => {
      const next = parts[at + 1];
      if (next) return !numbers.some((kept) => number <= kept && kept <= next.number);
      // A removal goes last of all, or an older part would come into view again.
      return part.type === 'removal' && at === 0 && !history.header(number) && !index.ledgers.entries(sourceId).has(id);
    });
    return unused.map(({ number }) => partKey(sourceId, number, id));
  });
}
