import { digestOf } from '@umbra/api';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { overrideDigest } from '../index/override-record.js';
import type { Source } from '../index/source.js';
import { renderPlain } from '../orders/render.js';
import type { Rollout } from '../schema.js';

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
 * Carries over a rollout that was stored before there were Revisions, and says which clusters it had reached. If the
 * content has changed since, nothing is carried over, and the new content starts at the first wave.
 */
export function adoptRollout(
  index: DeliveryIndex,
  source: Source,
  { digest, released = [], ...progress }: Rollout,
): { rollout: Rollout; released: string[] } | undefined {
  if (digest !== rolloutDigest(index, source)) return undefined;
  return { rollout: { ...progress, revision: index.histories.of(source.id).latest }, released };
}
