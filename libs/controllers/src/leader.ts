import type { Authority } from '@umbra/access';
import { collectGarbage, OBJECTS } from '@umbra/apiserver';
import type { Fleet, Term } from '../../fleet/src/context.js';
import { runSigner } from './signer.js';
import { LedgerController } from './ledger-controller.js';
import { ENTRIES, KIND, LEDGERS } from '../../delivery/src/schema.js';
import { AbsenceWatch } from './status/cluster-status.js';
import { StatusController } from './status/status-controller.js';
import { writeOverrideStatuses } from '../../delivery/src/status/override-status.js';
import { sweepExpired, sweepReports } from './sweeper.js';
import { WorkQueue } from '../../runtime/src/work-queue.js';

export type LeaderOptions = { authority: Authority; agentCertLifetimeMs: number };

type Chore = 'absence' | 'overrides' | 'reports' | 'expired';

const PERIOD_MS: Partial<Record<Chore, number>> = { absence: 1000, expired: 60_000 };
const SETTLE_MS = 500;

function runChores(fleet: Fleet, term: Term): void {
  const absence = new AbsenceWatch(fleet);
  const chores: Record<Chore, () => Promise<void>> = {
    absence: () => absence.check(),
    overrides: () => writeOverrideStatuses(fleet),
    reports: () => sweepReports(fleet),
    expired: () => sweepExpired(fleet),
  };
  const queue: WorkQueue<Chore> = new WorkQueue({
    work: async (chore) => {
      term.assertLeading();
      await chores[chore]();
      const period = PERIOD_MS[chore];
      if (period !== undefined) queue.addAt(chore, Date.now() + period);
    },
    onError: (err, chore) => fleet.log.warn({ err, chore }, 'a chore failed'),
    concurrency: 4,
    signal: term.signal,
  });
  const stop = fleet.cache.onChange(({ collection, current, previous }) => {
    const groupKind = collection.slice(OBJECTS.length);
    const cameOrWent = !current || !previous;
    if (collection === LEDGERS || (!current && (collection === ENTRIES || groupKind === KIND.cluster)))
      queue.addAt('reports', Date.now() + SETTLE_MS);
    if (
      collection.startsWith(OBJECTS) &&
      (cameOrWent || [KIND.localization, KIND.globalization, KIND.cluster].some((kind) => kind === groupKind))
    ) {
      queue.addAt('overrides', Date.now() + SETTLE_MS);
    }
  });
  term.signal.addEventListener('abort', stop);
  for (const chore of Object.keys(chores)) queue.add(chore as Chore);
}

/** Starts everything that only one replica may do. It all stops when the term ends. */
export function lead(fleet: Fleet, term: Term, options: LeaderOptions): void {
  const { cache, objects, index, log } = fleet;
  const onError = (err: unknown): void => log.warn({ err }, 'a controller failed');
  new LedgerController(fleet, term).start();
  new StatusController(fleet, term).run().catch(onError);
  collectGarbage({ cache, objects, kinds: index.kinds, onError }, term.signal).catch(onError);
  runSigner(fleet, term, options);
  runChores(fleet, term);
}
