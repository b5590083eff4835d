import { collectionOf, OBJECTS, type Cached, type ObjectRecord } from '@umbra/apiserver';
import { ENTRIES, KIND, LEDGERS, OVERRIDE_KINDS } from '@umbra/delivery';
import { WorkQueue } from '@umbra/runtime';
import type { Logger } from 'pino';
import type { Term } from './term.js';
import { sweepPages, type PageSweepOptions } from './page-sweeper.js';
import { AbsenceWatch, type AbsenceOptions } from './status/cluster-status.js';
import { writeOverrideStatuses } from './status/override-statuses.js';
import { sweepExpired, sweepReports, type SweepOptions } from './sweeper.js';
import { jsonEqual } from '@umbra/kube';

export type ChoreOptions = SweepOptions & PageSweepOptions & AbsenceOptions & { log: Logger };

type Chore = 'absence' | 'overrides' | 'reports' | 'expired' | 'pages';

const PERIOD_MS: Partial<Record<Chore, number>> = { absence: 1000, expired: 60_000, pages: 10_000 };
/** Each of these chores reads everything of its kind, so changes are left to gather first. */
const SETTLE_MS = 500;
const MATCHED_AGAINST = new Set([...OVERRIDE_KINDS, KIND.cluster].map(collectionOf));

/** Whether a template has changed in what an override can look for: its labels, or a Secret's keys. */
function isRewritten(previous: Cached, current: Cached): boolean {
  const [before, after] = [previous, current].map(({ value }) => (value as ObjectRecord).object);
  return after?.kind === 'Secret' || !jsonEqual(before?.metadata.labels, after?.metadata.labels);
}

/** The leader's small jobs, which run every so often or soon after a change that concerns them. */
export function runChores(options: ChoreOptions, term: Term): void {
  const { cache, objects, index, log } = options;
  const absence = new AbsenceWatch(options);
  const chores: Record<Chore, () => Promise<void>> = {
    absence: () => absence.check(),
    overrides: () => writeOverrideStatuses(index, objects),
    reports: () => sweepReports(options),
    expired: () => sweepExpired(options),
    pages: () => sweepPages(options, term),
  };
  const queue: WorkQueue<Chore> = new WorkQueue({
    work: async (chore) => {
      term.assertLeading();
      await chores[chore]();
      const period = PERIOD_MS[chore];
      if (period !== undefined) queue.addAfter(chore, period);
    },
    onError: (err, chore) => log.warn({ err, chore }, 'a chore failed'),
    concurrency: 5,
    signal: term.signal,
  });
  cache.onChange(({ collection, current, previous }) => {
    if (collection === LEDGERS || (!current && (collection === ENTRIES || collection === collectionOf(KIND.cluster))))
      queue.addAfter('reports', SETTLE_MS);
    if (
      collection.startsWith(OBJECTS) &&
      (!current || !previous || MATCHED_AGAINST.has(collection) || isRewritten(previous, current))
    )
      queue.addAfter('overrides', SETTLE_MS);
  }, term.signal);
  for (const chore of Object.keys(chores)) queue.add(chore as Chore);
}
