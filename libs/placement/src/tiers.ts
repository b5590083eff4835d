import type { CapacityDivision } from './divide.js';

export type Tiers = {
  /** Cluster UIDs, the most preferred first. */
  tiers: readonly (readonly string[])[];
  /** The clusters that are each to run a replica, as far as there are enough. */
  required: readonly string[];
};

/**
 * Narrows a division by capacity so that new replicas fill one tier before they go to the next, and spare ones leave the
 * last tier first. Replicas that run are not moved to a better tier.
 */
export function byTiers(division: CapacityDivision, { tiers, required }: Tiers): CapacityDivision {
  const { total } = division;
  const [capacities, previous] = [new Map(division.capacities), new Map(division.previous)];
  const capacity = (uid: string): number => capacities.get(uid) ?? 0;
  const kept = (uid: string): number => Math.min(capacity(uid), previous.get(uid) ?? 0);
  const sum = (uids: readonly string[], count: typeof kept): number => uids.reduce((all, uid) => all + count(uid), 0);
  const seeded = new Set(required.filter((uid) => capacity(uid) > 0).slice(0, total));
  for (const uid of seeded) previous.set(uid, previous.get(uid) || 1);

  let lacking = total - sum(tiers.flat(), kept);
  for (const tier of tiers.toReversed()) {
    for (const uid of tier.toReversed()) {
      const given = Math.min(-lacking, kept(uid) - Number(seeded.has(uid)));
      if (given > 0) previous.set(uid, kept(uid) - given);
      lacking += Math.max(0, given);
    }
  }
  for (const tier of tiers) {
    const room = sum(tier, capacity) - sum(tier, kept);
    for (const uid of tier) {
      if (lacking <= 0) capacities.set(uid, kept(uid));
      else if (room <= lacking) previous.set(uid, Math.max(capacity(uid), previous.get(uid) ?? 0));
    }
    lacking -= room;
  }
  return { ...division, capacities, previous };
}
