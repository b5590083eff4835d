import { byName } from '@umbra/placement';

/** No status names more clusters than this. */
export const MAX_NAMED = 20;

type Member = { uid: string; name: string };

/** Clusters that are in the same state. */
export type Group<State> = {
  readonly state: State;
  readonly count: number;
  /** The first `MAX_NAMED` of them, in order of name. */
  readonly first: readonly Member[];
};

type Counted<State> = {
  signature: string;
  state: State;
  count: number;
  first: Member[];
  /** One of the first has left, and the one to take its place has yet to be found. */
  isShort: boolean;
};

export const byFirstName = (a: Group<unknown>, b: Group<unknown>): number =>
  byName(a.first[0] ?? { name: '' }, b.first[0] ?? { name: '' });

function offer({ first }: Counted<unknown>, { uid, name }: Member): void {
  const at = first.findLastIndex((other) => other.name < name) + 1;
  if (at >= MAX_NAMED) return;
  first.splice(at, 0, { uid, name });
  first.length = Math.min(first.length, MAX_NAMED);
}

/**
 * Counts clusters by their state. A cluster that changes is taken from one count and added to another, so status costs
 * as much as there are different states, however many clusters are in them.
 */
export class Tally<State> {
  readonly #groups = new Map<string, Counted<State>>();
  readonly #byCluster = new Map<string, Counted<State>>();

  /** The UIDs of all that are counted. */
  clusters(): Iterable<string> {
    return this.#byCluster.keys();
  }

  /** States with the same `signature` are the same, so `state` is asked only for the first. */
  set(cluster: Member, signature: string, state: () => State): void {
    if (this.#byCluster.get(cluster.uid)?.signature === signature) return;
    this.#subtract(cluster.uid);
    let group = this.#groups.get(signature);
    if (!group)
      this.#groups.set(signature, (group = { signature, state: state(), count: 0, first: [], isShort: false }));
    this.#byCluster.set(cluster.uid, group);
    group.count++;
    if (!group.isShort) offer(group, cluster);
  }

  delete(clusterUid: string): void {
    this.#subtract(clusterUid);
    this.#byCluster.delete(clusterUid);
  }

  /** In the order of their first names. `find` gives a cluster by its UID, unless it has just been deleted. */
  groups(find: (uid: string) => Member | undefined): Group<State>[] {
    const groups = [...this.#groups.values()];
    const short = groups.filter(({ isShort }) => isShort);
    for (const group of short) group.first = [];
    for (const [uid, group] of short.length > 0 ? this.#byCluster : []) {
      const cluster = group.isShort && find(uid);
      if (cluster) offer(group, cluster);
    }
    for (const group of short) group.isShort = group.first.length < Math.min(group.count, MAX_NAMED);
    return groups.sort(byFirstName);
  }

  #subtract(clusterUid: string): void {
    const group = this.#byCluster.get(clusterUid);
    if (!group) return;
    if (--group.count === 0) this.#groups.delete(group.signature);
    const at = group.isShort ? -1 : group.first.findIndex(({ uid }) => uid === clusterUid);
    if (at < 0) return;
    group.first.splice(at, 1);
    group.isShort = group.first.length < group.count;
  }
}

/** A group as messages name it. */
export function named({ count, first }: Group<unknown>): { count: number; clusters: string[] } {
  return { count, clusters: first.map(({ name }) => name) };
}

/** The first clusters of several groups, in order of name, each with its state. */
export function firstOf<State>(groups: readonly Group<State>[]): (Member & { state: State })[] {
  // Groups come in the order of their first names, so none after these can have one of the first.
  const leading = groups.slice(0, MAX_NAMED);
  return leading
    .flatMap(({ first, state }) => first.map((member) => ({ ...member, state })))
    .sort(byName)
    .slice(0, MAX_NAMED);
}
