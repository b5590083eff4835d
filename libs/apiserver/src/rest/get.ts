import { notFound } from '@umbra/kube';
import { scaleOf } from '../write/scale.js';
import type { Exchange } from './exchange.js';
import { checkReached } from './list.js';
import { revisionIn } from './options.js';
import { presenterOf, sendText } from './present.js';
import { findRow, storedSource } from './sources.js';

export async function get(exchange: Exchange): Promise<void> {
  const { api, query, call, strategy, namespace } = exchange;
  const { kind, info } = call;
  const presenter = presenterOf(exchange);
  checkReached(api.cache, revisionIn(query));

  const view = Object.hasOwn(strategy.views ?? {}, info.subresource) ? strategy.views?.[info.subresource] : undefined;
  if (view) {
    const record = strategy.findViewed?.(namespace, info.name) ?? storedSource(exchange).find(namespace, info.name);
    if (!record) throw notFound(kind, info.name);
    return sendText(exchange, presenter, JSON.stringify(await view(record, call)));
  }
  const row = findRow(exchange);
  if (!row) throw notFound(kind, info.name);
  const scale = info.subresource === 'scale' && kind.scale && { object: scaleOf(row.object, kind.scale) };
  await sendText(exchange, presenter, presenter.single(scale || row));
}
