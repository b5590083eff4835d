import { digestOf } from '@umbra/api';
import type { Model } from './indexer.js';
import { notesOf } from './overrides.js';
import type { Sender } from './source.js';
import { renderPlain } from '../orders/render.js';

const digests = new WeakMap<Model, Map<string, string>>();

function memoOf(model: Model): Map<string, string> {
  const known = digests.get(model) ?? new Map<string, string>();
  if (!digests.has(model))
    model.listen({ wishes: (senderId) => void known.delete(senderId) }, new AbortController().signal);
  digests.set(model, known);
  return known;
}

/** Names all that a Subscription sends. When it differs, a new rollout starts. */
export function rolloutDigest(model: Model, sender: Sender): string {
  const wanted = model.selections.get(sender.id)?.wanted;
  const known = memoOf(model);
  let digest = known.get(sender.id);
  if (digest === undefined) {
    const parts = [...(wanted?.keys() ?? [])].sort().map((key) => {
      const template = model.templates.get(key);
      const overrides = [...model.overrides.of(key)].map(
        (record) => `${record.object.metadata.uid}@${notesOf(record).versions.at(-1)?.at}`,
      );
      // An edit that leaves the content as it was still brings ApplyLater overrides into effect.
      return [
        template && renderPlain(template).digest,
        overrides.sort(),
        overrides.length > 0 && [template?.changedAt, sender.changedAt],
      ];
    });
    known.set(sender.id, (digest = digestOf(JSON.stringify(parts))));
  }
  return digest;
}
