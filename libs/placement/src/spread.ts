import type { SubscriptionSpec } from '@umbra/api';
import { matchesLabelSelector } from '@umbra/kube';
import type { ClusterInfo } from './cluster-info.js';

export type PlacementRules = NonNullable<SubscriptionSpec['placement']>;
type Rule = NonNullable<PlacementRules['spread']>[number];

/** 0 for the most preferred clusters. Those that no selector takes come last. */
export function tierOf({ preferred = [] }: PlacementRules, { labels }: ClusterInfo): number {
  const at = preferred.findIndex((selector) => matchesLabelSelector(selector, labels));
  return at < 0 ? preferred.length : at;
}

const valueFor = ({ label }: Rule, { labels, uid }: ClusterInfo): string | undefined =>
  label === undefined ? uid : Object.hasOwn(labels, label) ? labels[label] : undefined;

/** A growing set of clusters, and what it counts for under each rule. */
class Tally {
  readonly clusters = new Set<ClusterInfo>();
  readonly #counts: { rule: Rule; values: Set<string | undefined> }[];

  constructor(rules: readonly Rule[]) {
    this.#counts = rules.map((rule) => ({ rule, values: new Set() }));
  }

  /** The first rule whose minimum is not met. */
  get unmet(): { rule: Rule; found: number } | undefined {
    const short = this.#counts.find(({ rule, values }) => values.size < (rule.min ?? 0));
    return short && { rule: short.rule, found: short.values.size };
  }

  /** How many unmet minimums a cluster would count towards. */
  gain(cluster: ClusterInfo): number {
    return this.#counts.filter(
      ({ rule, values }) => values.size < (rule.min ?? 0) && !values.has(valueFor(rule, cluster)),
    ).length;
  }

  fits(cluster: ClusterInfo): boolean {
    return this.#counts.every(
      ({ rule, values }) => values.size < (rule.max ?? Infinity) || values.has(valueFor(rule, cluster)),
    );
  }

  /** Does nothing if it would break a maximum. */
  add(cluster: ClusterInfo): void {
    if (!this.fits(cluster)) return;
    this.clusters.add(cluster);
    for (const { rule, values } of this.#counts) values.add(valueFor(rule, cluster));
  }
}

/** Takes as few clusters as it can find that meet the minimums, the earlier first. */
function meetMinimums(tally: Tally, ranked: readonly ClusterInfo[]): Tally {
  while (tally.unmet) {
    const useful = ranked.filter((cluster) => tally.fits(cluster) && tally.gain(cluster) > 0);
    if (useful.length === 0) break;
    tally.add(useful.reduce((best, cluster) => (tally.gain(cluster) > tally.gain(best) ? cluster : best)));
  }
  return tally;
}

export type Spread = {
  chosen: ClusterInfo[];
  /** The ones that meet the minimums, and so should each run a replica. */
  required: ClusterInfo[];
  /** Says which minimum cannot be met. */
  unmet?: string;
};

export type SpreadOptions = {
  /** The clusters that are to stay, as far as the rules allow. */
  staying: ReadonlySet<string>;
  /** Whether less preferred clusters are wanted too, to take the replicas that do not fit. */
  overflows: boolean;
};

/** Chooses among clusters, which are given best first. One that lacks a label which a rule counts is never chosen. */
export function spreadOver(
  rules: PlacementRules,
  candidates: readonly ClusterInfo[],
  { staying, overflows }: SpreadOptions,
): Spread {
  const { spread = [] } = rules;
  const ranked = candidates
    .filter((cluster) => spread.every((rule) => valueFor(rule, cluster) !== undefined))
    .sort((a, b) => Number(staying.has(b.uid)) - Number(staying.has(a.uid)) || tierOf(rules, a) - tierOf(rules, b));
  const stayers = ranked.filter(({ uid }) => staying.has(uid));
  const unmoved = new Tally(spread);
  for (const cluster of stayers) unmoved.add(cluster);
  const tally = unmoved.unmet ? meetMinimums(new Tally(spread), ranked) : unmoved;
  const best = ranked.reduce((tier, cluster) => Math.min(tier, tierOf(rules, cluster)), Infinity);
  for (const cluster of ranked)
    if (overflows || staying.has(cluster.uid) || tierOf(rules, cluster) === best) tally.add(cluster);
  const chosen = ranked.filter((cluster) => tally.clusters.has(cluster));
  const { rule, found } = tally.unmet ?? {};
  const counted = rule?.label === undefined ? 'clusters' : `values of the label ${rule.label}`;
  return {
    chosen,
    required: [...meetMinimums(new Tally(spread), chosen).clusters],
    unmet: rule && `spec.placement asks for ${rule.min} ${counted}, but only ${found} can be used.`,
  };
}
