import { hasCode, type Status } from '@umbra/kube';
import { declineDeletion } from './derived.js';
import type { Exchange } from './exchange.js';
import { selectRows, sendList, snapshot } from './list.js';
import { deleteOptions, targetOf } from './options.js';
import { presenterOf, sendText } from './present.js';
import { selection, storedSource } from './sources.js';
import { refuseIfBound } from './write.js';

/** Deletions that are under way together share a commit. */
const BATCH = 64;

export async function deleteOne(exchange: Exchange): Promise<void> {
  const presenter = presenterOf(exchange);
  const target = targetOf(exchange);
  const options = await deleteOptions(exchange);
  const declined = declineDeletion(exchange);
  if (declined) return sendText(exchange, presenter, JSON.stringify(declined));
  refuseIfBound(exchange);
  const { object, gone } = await exchange.api.objects.remove({ ...target, dryRun: options.dryRun }, options);
  if (!gone || target.kind.answersDeleteWithObject) return sendText(exchange, presenter, presenter.single({ object }));
  const { group, plural } = target.kind;
  const details = { name: target.name, group: group || undefined, kind: plural, uid: object.metadata.uid };
  const status: Status = { kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Success', details };
  await sendText(exchange, presenter, JSON.stringify(status));
}

export async function deleteCollection(exchange: Exchange): Promise<void> {
  const { cache, objects } = exchange.api;
  const presenter = presenterOf(exchange);
  const target = targetOf(exchange);
  const options = await deleteOptions(exchange);
  const { revision } = cache;
  const { rows } = await selectRows(snapshot(cache, [storedSource(exchange)], revision), selection(exchange));
  for (let at = 0; at < rows.length; at += BATCH) {
    const deletions = rows.slice(at, at + BATCH).map(async ({ object: { metadata } }) => {
      try {
        await objects.remove({ ...target, name: metadata.name, dryRun: options.dryRun }, options);
      } catch (error) {
        if (!hasCode(error, 404)) throw error;
      }
    });
    await Promise.all(deletions);
  }
  await sendList(exchange, presenter, { resourceVersion: String(revision) }, rows);
}
