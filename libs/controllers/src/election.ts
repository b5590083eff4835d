import type { WatchCache } from '@umbra/apiserver';
import { LEADER_KEY } from '@umbra/delivery';
import { hasCode } from '@umbra/kube';
import { sleep } from '@umbra/runtime';
import { ABSENT } from '@umbra/store';
import type { Logger } from 'pino';
import { beginTerm, type OwnTerm, type Term } from './term.js';

const RENEW_MS = 2000;
/** The holder stops acting after this, well before another may take over. */
export const VALID_MS = 6000;
const TAKEOVER_MS = 8000;
const POLL_MS = 250;

export type ElectionOptions = { cache: WatchCache; replicaId: string; log: Logger; lead: (term: Term) => void };

/**
 * Competes for the lease until `signal` aborts, and then hands it on. No clocks are compared: a follower takes over
 * when it has seen no renewal for long enough by its own.
 */
export async function campaign({ cache, replicaId, log, lead }: ElectionOptions, signal: AbortSignal): Promise<void> {
  let term: OwnTerm | undefined;
  let renewedAt = -Infinity;
  let seen = { revision: -1, at: 0 };
  const isValid = (): boolean => performance.now() - renewedAt < VALID_MS;
  const stepDown = (): void => {
    if (term) log.info('no longer leading');
    term?.end();
    term = undefined;
  };
  // What the controllers remember, and what they are about to write, may come from a history that is lost.
  signal.addEventListener('abort', cache.onRestore(stepDown));

  while (!signal.aborted) {
    const lease = cache.get<{ holder: string }>(LEADER_KEY);
    const now = performance.now();
    if ((lease?.revision ?? ABSENT) !== seen.revision) seen = { revision: lease?.revision ?? ABSENT, at: now };
    const held = lease?.value.holder === replicaId;
    if (!held || !isValid()) stepDown();
    try {
      if (held ? now - renewedAt >= RENEW_MS : !lease || now - seen.at >= TAKEOVER_MS) {
        // It resolves once the cache shows the write, and so every write before it: a term starts from a synced cache.
        await cache.put(LEADER_KEY, { holder: replicaId }, seen.revision);
        renewedAt = now;
        if (!term && isValid() && !signal.aborted) {
          term = beginTerm(signal, () => {
            if (!isValid()) throw new Error('this replica no longer leads');
          });
          log.info('leading');
          lead(term);
        }
      }
    } catch (err) {
      if (!hasCode(err, 409)) log.debug({ err }, 'cannot write the lease');
    }
    await sleep(POLL_MS, signal);
  }
  stepDown();
  await cache
    .update<{ holder: string }>(LEADER_KEY, (lease) => (lease?.value.holder === replicaId ? null : undefined))
    .catch(() => undefined);
}

/** A store that only one process can open needs no election. As with one, a term ends if the store goes back in time. */
export function leadAlone(options: Pick<ElectionOptions, 'cache' | 'lead'>, signal: AbortSignal): void {
  const term = beginTerm(signal);
  const stopListening = options.cache.onRestore(() => {
    term.end();
    // The cache shows the restored state only once its listeners have returned.
    queueMicrotask(() => signal.aborted || leadAlone(options, signal));
  });
  term.signal.addEventListener('abort', stopListening);
  options.lead(term);
}
