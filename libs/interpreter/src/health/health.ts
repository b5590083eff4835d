import type { Json } from '@umbra/kube';
import { textAt } from '../read.js';

export type Health = {
  state: 'Healthy' | 'Progressing' | 'Failed';
  /** One word that any reader of the template may see. */
  reason?: string;
  /** Why it is not healthy, in one line. These are the cluster's words, and only for those with rights there. */
  cause?: string;
  /** It is idle by design. It counts as healthy, so that it holds nothing up, but it has not done its work. */
  atRest?: true;
  /** Its status is about an older generation. */
  stale?: true;
};

/** What a cluster knows of an object that the object's own status does not say. */
export type Surroundings = {
  /** The reason of the latest Event about it. */
  eventReason?: string;
};

export const MAX_CAUSE_CHARS = 256;

/** Makes a cluster's text safe for a table or a terminal: one line, of bounded length, with no control characters. */
export function oneLine(text: string | undefined): string | undefined {
  const line = text
    ?.slice(0, 4 * MAX_CAUSE_CHARS)
    .replace(/[\p{Cc}\p{Cf}\s]+/gu, ' ')
    .trim();
  if (!line) return undefined;
  const bounded = line.length > MAX_CAUSE_CHARS ? `${line.slice(0, MAX_CAUSE_CHARS - 3)}...` : line;
  // A cut may have split a surrogate pair.
  return bounded.replace(/\p{Cs}/gu, '');
}

/** The `reason` and `message` of a condition, or of anything else that has them. */
export function explanationOf(holder: Json | undefined): string | undefined {
  return [textAt(holder, 'reason'), textAt(holder, 'message')].filter(Boolean).join(': ') || undefined;
}

export function withCause(health: Health, text: string | undefined): Health {
  const cause = oneLine(text);
  return cause ? { ...health, cause } : health;
}

export const HEALTHY: Health = { state: 'Healthy' };
export const NOT_OBSERVED: Health = { state: 'Progressing', reason: 'NotObserved', stale: true };

export const atRest = (reason: string): Health => ({ state: 'Healthy', reason, atRest: true });

export function progressing(reason: string, cause?: string): Health {
  return withCause({ state: 'Progressing', reason }, cause);
}

/** The reason may come from a cluster, so it is kept only if it is one word. */
export function failed(reason: unknown, cause?: string): Health {
  const word = typeof reason === 'string' && /^\w{1,64}$/.test(reason) ? reason : 'Failed';
  return withCause({ state: 'Failed', reason: word }, cause);
}
