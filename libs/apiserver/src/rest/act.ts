import { badRequest, isJsonObject, MAX_VALUES, parseJson } from '@umbra/kube';
import { readBody, textOfBody } from '../body.js';
import { recordKey } from '../record.js';
import type { Exchange } from './exchange.js';
import { targetOf } from './options.js';
import { answerText, presenterOf, sendText } from './present.js';

/** A POST to one of a kind's actions. */
export async function act(exchange: Exchange): Promise<void> {
  const { request, call, strategy, namespace } = exchange;
  const { kind, info } = call;
  const presenter = presenterOf(exchange);
  const { dryRun } = targetOf(exchange);
  const text = textOfBody(await readBody(request));
  const options = text.trim() === '' ? {} : parseJson(text, undefined, MAX_VALUES);
  if (!isJsonObject(options)) throw badRequest(`the body of a POST to ${info.subresource} must be a JSON object`);
  const key = recordKey(kind.groupKind, namespace, info.name);
  const result = await strategy.actions?.[info.subresource]?.({ key, options, dryRun }, call);
  await sendText(exchange, presenter, await answerText(result ?? null));
}
