import { DIVISION_KEY, LEADER_KEY, SummaryKeys, type Division } from '@umbra/delivery';
import { WorkQueue } from '@umbra/runtime';
import { VALID_MS } from '../election.js';
import { beginTerm, type OwnTerm, type Term } from '../term.js';
import { counter, type CounterOptions } from './counter.js';
import { shareOf } from './share.js';
import { StatusMarks } from './status-marks.js';
import { SummaryWriter } from './summary-writer.js';

export type HelperOptions = CounterOptions & { replicaId: string };

const RETRY = { firstMs: 250, maxMs: 2000 };

/** Counts one share of a division until its term ends. What it returns is to be called when a round begins. */
function countShare(options: HelperOptions, { id, helpers }: Division, term: Term): () => void {
  const { cache, replicaId, log } = options;
  const place = helpers.indexOf(replicaId);
  const results = new SummaryWriter(cache, new SummaryKeys(id, place), term);
  let answered = 0;
  const asked = (): number => cache.get<Division>(DIVISION_KEY)?.value.round ?? answered;
  const queue = new WorkQueue<'answer'>({
    work: async () => {
      const round = asked();
      if (round !== answered && (await pass())) throw new Error('some of it could not be stored');
      answered = round;
      await results.answer({ round, hasNews: marks.size > 0 });
    },
    onError: (err) => log.warn({ err }, "cannot count this replica's share of the status"),
    concurrency: 1,
    backoff: RETRY,
    signal: term.signal,
  });
  const wake = (): void => queue.add('answer');
  // A round that fails marks its work again, which must not cut its back-off short.
  const onMarked = (): void => (asked() === answered ? wake() : undefined);
  const marks = new StatusMarks(options, (name) => shareOf(name, helpers.length) === place, onMarked, term.signal);
  const pass = counter({ ...options, marks, results, term });
  wake();
  return wake;
}

/**
 * Runs on every replica. While the leader names this one in its division, it counts a share of the fleet, writes those
 * clusters' Deliveries, and hands the leader summaries.
 */
export function helpWithStatus(options: HelperOptions, signal: AbortSignal): void {
  const { cache, replicaId } = options;
  let heardAt = 0;
  let helping: { id: string; term: OwnTerm; wake?: () => void } | undefined;
  const stop = (): void => {
    helping?.term.end();
    helping = undefined;
  };
  const begin = (division: Division): void => {
    const term = beginTerm(signal, () => {
      // A replica that was suspended has heard nothing of the leader, who may have given its share to another.
      if (performance.now() - heardAt > VALID_MS) throw new Error('this replica may have no share');
    });
    const own: typeof helping = (helping = { id: division.id, term });
    // The division may be one of a batch of changes, which the index has yet to take in.
    queueMicrotask(() => {
      if (!term.signal.aborted) own.wake = countShare(options, division, term);
    });
  };

  signal.addEventListener('abort', cache.onRestore(stop));
  cache.onChange(({ key, current }) => {
    if (key === LEADER_KEY || key === DIVISION_KEY) heardAt = performance.now();
    if (key !== DIVISION_KEY) return;
    const division = current?.value as Division | undefined;
    if (division?.id !== helping?.id) stop();
    if (helping) helping.wake?.();
    else if (division?.helpers.includes(replicaId)) begin(division);
  }, signal);
}
