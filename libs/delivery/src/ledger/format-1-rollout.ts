import { digestOf } from '@umbra/api';
import type { FilledWave } from '@umbra/placement';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { overrideDigest } from '../index/override-record.js';
import type { Source } from '../index/source.js';
import { renderPlain } from '../orders/render.js';
import { notePassage } from '../revisions/gates.js';
import { IDLE, type RolloutStep } from '../rollout/rollout-step.js';
import type { WaveProgress } from '../schema.js';

/** The name that store format 1 gave to all that a source sends. */
function rolloutDigest(index: DeliveryIndex, source: Source): string {
  const parts = [...(index.selections.get(source.id)?.wanted.keys() ?? [])].sort().map((key) => {
    const template = index.templates.get(key);
    const overrides = Array.from(index.overrides.of(key), overrideDigest);
    // An edit that leaves the content as it was still brings ApplyLater overrides into effect.
    return [
      template && renderPlain(template).digest,
      overrides.sort(),
      overrides.length > 0 && [template?.changedAt, source.changedAt],
    ];
  });
  return digestOf(JSON.stringify(parts));
}

/**
 * Carries over a rollout that was stored before there were Revisions: it pins the clusters that it had reached, and gives
 * the progress of their waves. If the content has changed since, the new content starts at the first wave.
 */
export function adoptRollout(step: RolloutStep, waves: readonly FilledWave[]): WaveProgress[] | undefined {
  const { index, source, previous, seats, gates, now } = step;
  const { digest, released = [], wave: reached = 0, done, healthySince } = previous?.rollout ?? {};
  if (digest === undefined || digest !== rolloutDigest(index, source)) return undefined;
  const revision = index.histories.of(source.id).latest;
  for (const uid of released) if (seats[uid]) seats[uid].revision = revision;
  const open = waves.filter(({ clusters }) => clusters.length > 0).slice(0, done ? Infinity : reached);
  return open.map(({ name }, at) => {
    const isLast = at === open.length - 1;
    notePassage(gates, revision, name, done === true || !isLast);
    return { name, revision, since: now, healthySince: isLast ? healthySince : undefined, status: IDLE };
  });
}
