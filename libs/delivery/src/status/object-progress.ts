import type { ObjectKey } from '@umbra/api';
import type { Target } from '@umbra/interpreter';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { isActiveIn } from '../index/targets.js';
import type { Decision } from '../orders/order.js';
import { isForChecks } from '../revisions/checks.js';
import type { DeliveryState } from '../state.js';
import { ObjectStatus, type Problem } from './object-status.js';
import { SourceProgress } from './source-progress.js';
import { named, Tally, type Group } from './tally.js';

/** How an object stands for one source in one cluster. */
export type Verdict = 'ready' | 'unhealthy' | 'failed' | 'unapplied' | 'refused';

/** What clusters in the same state have in common. The verdicts are by the ID of each wanting source that sends there. */
export type ObjectState = Omit<Target, 'count' | 'clusters'> & { verdicts: Partial<Record<string, Verdict>> };

/** The sources in whose status an object counts: those that want it, and those whose ledgers still have it. */
export type Counting = { wanting: string[]; dropping: string[] };

export function countingOf(index: DeliveryIndex, key: ObjectKey): Counting {
  const isCounted = (id: string): boolean => !index.source(id)?.access && !isForChecks(index, id, key);
  const wanting = index.selections.wanting(key).filter(isCounted);
  return { wanting, dropping: [...index.ledgers.holding(key)].filter((id) => !wanting.includes(id) && isCounted(id)) };
}

function verdictOf(problem: Problem | undefined): Verdict {
  if (!problem) return 'ready';
  if (problem.applied) return problem.stuck ? 'failed' : 'unhealthy';
  return problem.stuck ? 'refused' : 'unapplied';
}

export function targetOf(group: Group<ObjectState>): Target {
  const { live, current, health } = group.state;
  return { ...named(group), live, current, health };
}

/** How far one object has got in all its clusters. It is kept cluster by cluster, so that one report costs one count. */
export class ObjectProgress {
  readonly #key: ObjectKey;
  readonly #progressOf: (sourceId: string) => SourceProgress;
  readonly #tally = new Tally<ObjectState>();

  constructor(
    key: ObjectKey,
    readonly counting: Counting,
    progressOf: (sourceId: string) => SourceProgress,
  ) {
    this.#key = key;
    this.#progressOf = progressOf;
  }

  get #all(): SourceProgress[] {
    return [...this.counting.wanting, ...this.counting.dropping].map(this.#progressOf);
  }

  /** Every cluster that is counted, or may have to be. */
  clusters({ ledgers }: DeliveryIndex): string[] {
    const uids = new Set(this.#tally.clusters());
    for (const { sourceId, problems } of this.#all) {
      for (const uid of ledgers.clusters(sourceId)) uids.add(uid);
      for (const uid of problems.keys()) uids.add(uid);
    }
    return [...uids];
  }

  /** Counts one cluster anew, here and in each source's problems. Gives what was decided for it, if any source sends there. */
  count(state: DeliveryState, clusterUid: string): Decision | undefined {
    const { index } = state;
    const cluster = index.clusters.get(clusterUid);
    const all = this.#all;
    const isActive = all.map(({ sourceId }) => isActiveIn(index, sourceId, clusterUid));
    const status = cluster && isActive.includes(true) ? new ObjectStatus(state, this.#key, cluster) : undefined;
    const verdicts = all
      .map((progress, at) => {
        const problem = isActive[at] ? status?.problemFor(progress.sourceId) : undefined;
        progress.noteProblem(this.#key, clusterUid, problem);
        return isActive[at] ? verdictOf(problem) : undefined;
      })
      .slice(0, this.counting.wanting.length);

    if (cluster && status && verdicts.some(Boolean)) {
      const { live, current, health } = status.target;
      this.#tally.set(cluster, `${status.readingNumber} ${current} ${verdicts.join()}`, () => ({
        live,
        current,
        health,
        verdicts: Object.fromEntries(this.counting.wanting.map((sourceId, at) => [sourceId, verdicts[at]])),
      }));
    } else {
      this.#tally.delete(clusterUid);
    }
    return status?.decision;
  }

  groups({ clusters }: DeliveryIndex): Group<ObjectState>[] {
    return this.#tally.groups((uid) => clusters.get(uid));
  }

  /** Takes the object out of the status of each source that does not want it under `next`. */
  giveWayTo(next: Counting): void {
    for (const progress of this.#all) if (!next.wanting.includes(progress.sourceId)) progress.forget(this.#key);
  }
}

export const isAppliedIn = ({ state }: Group<ObjectState>): boolean =>
  Object.values(state.verdicts).every((verdict) => verdict !== 'unapplied' && verdict !== 'refused');

/** The first cluster in which waiting will not help, and why. */
export function firstStuck(
  state: DeliveryState,
  key: ObjectKey,
  groups: readonly Group<ObjectState>[],
): (Problem & { cluster: string }) | undefined {
  for (const group of groups) {
    const [sourceId] =
      Object.entries(group.state.verdicts).find(([, verdict]) => verdict === 'failed' || verdict === 'refused') ?? [];
    const cluster = sourceId && state.index.clusters.get(group.first[0]?.uid ?? '');
    const problem = cluster && new ObjectStatus(state, key, cluster).problemFor(sourceId);
    if (problem && problem.stuck) return { ...problem, cluster: cluster.name };
  }
  return undefined;
}
