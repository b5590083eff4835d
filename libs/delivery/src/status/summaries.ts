// The records by which replicas divide the counting of status. None outlasts a leader's term, so none is ever migrated.
import type { ObjectKey } from '@umbra/api';
import type { ObjectState } from './object-progress.js';
import type { DeliverySummary } from './source-progress.js';
import type { Group } from './tally.js';

/** Which replicas count for the leader. It raises `round` to have each of them count what has changed until then. */
export type Division = {
  /** There is a new one whenever the helpers change, and each then counts its share afresh. */
  id: string;
  /** The IDs of the replicas, in the order of their shares. */
  helpers: string[];
  round: number;
};
export const DIVISION_KEY = 'system/status-division';

/** A helper writes this last: its summaries and Deliveries then take in every change from before that round began. */
export type Answer = {
  round: number;
  /** Something in its share has changed since. */
  hasNews: boolean;
};

/** Some of the states that one object is in, in one share. Its pages are numbered from 0, with no gap. */
export type ObjectSummary = { groups: Group<ObjectState>[] };

/** How one Subscription's Deliveries stand in one share. There is none while the helper cannot tell. */
export type SourceSummary = { fingerprint: string; groups: Group<DeliverySummary>[] };

export const SUMMARIES = 'summaries:';

/** The keys of what the helper with one share writes. */
export class SummaryKeys {
  readonly #prefix: string;

  constructor(divisionId: string, share: number) {
    this.#prefix = `${SUMMARIES}${divisionId}/${share}`;
  }

  get answer(): string {
    return `${this.#prefix}/answer`;
  }

  object(key: ObjectKey, page: number): string {
    return `${this.#prefix}/object/${page}/${key}`;
  }

  source(sourceId: string): string {
    return `${this.#prefix}/source/${sourceId}`;
  }

  /** What a record is about. For an answer, it is neither. */
  static parse(stored: string): { key?: ObjectKey; sourceId?: string } {
    const [, key, sourceId] = /^[^/]+\/\d+\/(?:object\/\d+\/(.+)|source\/(.+))$/s.exec(stored) ?? [];
    return { key, sourceId };
  }
}

/** An object can be in a state of its own in every cluster, as a Service is by its address. */
const PAGE = { groups: 50, characters: 256 * 1024 };

/** Copies of the groups, in their order, in pages that each fit in a record. */
export function inPages<State>(groups: readonly Group<State>[]): Group<State>[][] {
  const pages: Group<State>[][] = [];
  let characters = 0;
  for (const { state, count, first } of groups) {
    const group = { state, count, first: [...first] };
    const { length } = JSON.stringify(group);
    const page = pages.at(-1);
    const fits = page && page.length < PAGE.groups && characters + length <= PAGE.characters;
    if (fits) page.push(group);
    else pages.push([group]);
    characters = fits ? characters + length : length;
  }
  return pages;
}
