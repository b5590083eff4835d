import type { ObjectKey } from '@umbra/api';
import { stageOf } from '@umbra/interpreter';
import { WorkQueue, type WorkQueueOptions } from '@umbra/runtime';

/** Writes that come together cost a cluster about a quarter less than the same in a trickle, so they go in waves. */
const PLACES = { all: 100, refillAt: 25 };
/** A large object takes more places, since it is in memory several times over while it is written. */
const CHARS_PER_PLACE = 160 * 1024;
/** A fight with another controller over a field returns after each repair, so only 30 s of peace end the back-off. */
const BACKOFF = { firstMs: 50, maxMs: 15_000, calmMs: 30_000 };

export type ApplyQueueOptions = Pick<WorkQueueOptions<ObjectKey>, 'work' | 'onError' | 'signal'> & {
  charsOf(key: ObjectKey): number;
};

/** First in, first out, except that nothing starts while an object of an earlier stage, such as its Namespace, is being written. */
export function createApplyQueue(options: ApplyQueueOptions): WorkQueue<ObjectKey> {
  const runningByStage: number[] = [];
  const count = (key: ObjectKey, change: number): void => {
    const stage = stageOf(key);
    runningByStage[stage] = (runningByStage[stage] ?? 0) + change;
  };
  return new WorkQueue({
    ...options,
    work: (key) => {
      count(key, 1);
      return options.work(key).finally(() => count(key, -1));
    },
    concurrency: PLACES.all,
    refillAt: PLACES.refillAt,
    weightOf: (key) => 1 + Math.floor(options.charsOf(key) / CHARS_PER_PLACE),
    mayStart: (key) => !runningByStage.slice(0, stageOf(key)).some((running) => running > 0),
    backoff: BACKOFF,
  });
}
