import { digestOf } from '@umbra/api';
import { renderPlain } from '../orders/render.js';
import type { DeliveryIndex } from './delivery-index.js';
import { notesOf } from './overrides.js';
import type { Source } from './source.js';

/** Names all that a source sends. It reads every template, so ask the index, which remembers the answer. */
export function rolloutDigest(index: DeliveryIndex, source: Source): string {
  const parts = [...(index.selections.get(source.id)?.wanted.keys() ?? [])].sort().map((key) => {
    const template = index.templates.get(key);
    const overrides = [...index.overrides.of(key)].map(
      (record) => `${record.object.metadata.uid}@${notesOf(record).versions.at(-1)?.at}`,
    );
    // An edit that leaves the content as it was still brings ApplyLater overrides into effect.
    return [
      template && renderPlain(template).digest,
      overrides.sort(),
      overrides.length > 0 && [template?.changedAt, source.changedAt],
    ];
  });
  return digestOf(JSON.stringify(parts));
}
