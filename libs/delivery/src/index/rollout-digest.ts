import { digestOf } from '@umbra/api';
import type { Model } from './indexer.js';
import { notesOf } from './overrides.js';
import type { Source } from './source.js';
import { renderPlain } from '../orders/render.js';

const digests = new WeakMap<Model, Map<string, string>>();

function memoOf(index: Model): Map<string, string> {
  const known = digests.get(index) ?? new Map<string, string>();
  if (!digests.has(index))
    index.listen({ wishes: (sourceId) => void known.delete(sourceId) }, new AbortController().signal);
  digests.set(index, known);
  return known;
}

/** Names all that a Subscription sends. When it differs, a new rollout starts. */
export function rolloutDigest(index: Model, source: Source): string {
  const wanted = index.selections.get(source.id)?.wanted;
  const known = memoOf(index);
  let digest = known.get(source.id);
  if (digest === undefined) {
    const parts = [...(wanted?.keys() ?? [])].sort().map((key) => {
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
    known.set(source.id, (digest = digestOf(JSON.stringify(parts))));
  }
  return digest;
}
