import type { WatchCache } from '@umbra/apiserver';
import { LEADER_KEY } from '@umbra/delivery';
import { hasCode } from '@umbra/kube';
import { sleep } from '@umbra/runtime';
import { ABSENT } from '@umbra/store';
import type { Logger } from 'pino';

const RENEW_MS = 2000;
/** The holder stops acting after this, well before another may take over. */
export const VALID_MS = 6000;
const TAKEOVER_MS = 8000;
const POLL_MS = 250;

/** One unbroken stretch as the leader. */
export type Term = {
  signal: AbortSignal;
  /** Throws if the lease may have run out, as it has in a process that was suspended. */
  assertLeading(): void;
};

export type ElectionOptions = { cache: WatchCache; replicaId: string; log: Logger; lead: (term: Term) => void };

/**
 * Competes for the lease until `signal` aborts, and then hands it on. No clocks are compared: a follower takes over
 * when it has seen no renewal for long enough by its own.
 */
export async function campaign({ cache, replicaId, log, lead }: ElectionOptions, signal: AbortSignal): Promise<void> {
  let term: AbortController | undefined;
  let renewedAt = -Infinity;
  let seen = { revision: -1, at: 0 };
  const isValid = (): boolean => performance.now() - renewedAt < VALID_MS;
  const stepDown = (): void => {
    if (term) log.info('no longer leading');
    term?.abort();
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
          const own = (term = new AbortController());
          log.info('leading');
          lead({
            signal: own.signal,
            assertLeading: () => {
              if (own.signal.aborted || !isValid()) throw new Error('this replica no longer leads');
            },
          });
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
