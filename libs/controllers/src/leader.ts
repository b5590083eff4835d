import { collectGarbage, type Kinds } from '@umbra/apiserver';
import { ChartController, type ChartControllerOptions } from './charts/chart-controller.js';
import { runChores, type ChoreOptions } from './chores.js';
import type { Term } from './term.js';
import { LedgerController } from './ledger-controller.js';
import { RevisionController, type RevisionControllerOptions } from './revision-controller.js';
import { runSigner, type SignerOptions } from './signer.js';
import { StatusController, type StatusControllerOptions } from './status/status-controller.js';

export type LeaderOptions = SignerOptions &
  StatusControllerOptions &
  RevisionControllerOptions &
  ChartControllerOptions &
  ChoreOptions & { kinds: Kinds };

/** How much work waits in each of the leader's queues. */
export type QueueDepths = () => Record<string, number>;

/** Starts everything that only one replica may do. It all stops when the term ends. */
export function lead(options: LeaderOptions, term: Term): QueueDepths {
  const { cache, objects, kinds, log } = options;
  const ledgers = new LedgerController(options, term);
  const revisions = new RevisionController(options, term);
  const status = new StatusController(options, term);
  collectGarbage({ cache, objects, kinds, onError: (err) => log.warn({ err }, 'cannot collect garbage') }, term.signal);
  const signer = runSigner(options, term);
  const { releases } = new ChartController(options, term);
  runChores(options, term);
  return () => ({
    ledgers: ledgers.waiting,
    revisions: revisions.waiting,
    status: status.waiting,
    signer: signer.waiting,
    releases: releases.waiting,
  });
}
