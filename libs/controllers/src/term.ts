import { setMaxListeners } from 'node:events';

/** One unbroken stretch as the leader, or as one of its helpers. */
export type Term = {
  signal: AbortSignal;
  /** Throws if the lease may have run out, as it has in a process that was suspended. */
  assertLeading(): void;
};

/** A term, as whoever began it has it. */
export type OwnTerm = Term & { end(): void };

/** It lasts until it is ended or `within` aborts. `assertValid` throws if it may have lapsed unnoticed. */
export function beginTerm(within: AbortSignal, assertValid?: () => void): OwnTerm {
  const ended = new AbortController();
  const { signal } = ended;
  const end = (): void => ended.abort();
  setMaxListeners(0, signal);
  within.addEventListener('abort', end, { signal });
  if (within.aborted) end();
  const assertLeading = (): void => {
    signal.throwIfAborted();
    assertValid?.();
  };
  return { signal, assertLeading, end };
}
