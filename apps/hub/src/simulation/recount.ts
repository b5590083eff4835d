import { OBJECTS, type ObjectRecord } from '@umbra/apiserver';
import { KIND } from '@umbra/delivery';
import { canonicalJson } from '@umbra/kube';
import type { World } from '../testing/world.js';
import { ensure } from './ensure.js';

/** Long enough for a new leader to be elected, and to work out every status. */
const TAKEOVER_MS = 40_000;
const UNCOUNTED = [KIND.cluster, KIND.event].map((groupKind) => `${OBJECTS}${groupKind}/`);

function statusesIn({ store }: World): Map<string, string> {
  const counted = [...store.at(Infinity, OBJECTS)].filter(
    ([key]) => !UNCOUNTED.some((prefix) => key.startsWith(prefix)),
  );
  return new Map(
    counted.map(([key, value]) => [key, canonicalJson((JSON.parse(value) as ObjectRecord).observed ?? null)]),
  );
}

/**
 * Status is kept by adding and subtracting, and several replicas each keep a share. A new leader that has no help counts
 * it all afresh. At rest, the two must agree.
 */
export async function checkRecount(world: World): Promise<void> {
  // A rollout that is stuck takes half a minute to halt, which would otherwise pass for a difference.
  await world.clock.advance(TAKEOVER_MS);
  const kept = statusesIn(world);
  world.divideFrom = Infinity;
  for (let replica = 0; replica < world.replicaCount; replica++) world.crash(replica);
  for (let replica = 0; replica < world.replicaCount; replica++) await world.clock.finish(world.startReplica(replica));
  await world.clock.advance(TAKEOVER_MS);
  const afresh = statusesIn(world);
  for (const key of new Set([...kept.keys(), ...afresh.keys()])) {
    const [was = '', is = ''] = [kept.get(key), afresh.get(key)];
    const parted = Math.max(0, [...was].findIndex((letter, at) => letter !== is[at]) - 60);
    const detail = `${key} had …${was.slice(parted, parted + 200)}…, and has …${is.slice(parted, parted + 200)}…`;
    ensure(was === is, 'status that was kept equals status that is counted afresh', detail);
  }
}
