import { jsonEqual, jsonPatch, type Json, type JsonObject } from '@umbra/kube';
import { merged, operatedOn } from './change.js';
import { readDocument } from './read.js';
import { blockLines, inline, takesLines } from './spell.js';
import { jsonOf, valueOf, type Value } from './value.js';
import { lineBreakOf, rewritten } from './write.js';

export type EmbeddedPatch = { merge: Json } | { operations: Json };

/**
 * Patches the first document in YAML or JSON text. The text belongs to some program that may read it otherwise than
 * Kubernetes would, so only what the patch names is written anew. `format` is for a text that has no document yet.
 */
export function patchEmbedded(text: string, patch: EmbeddedPatch, format?: 'JSON' | 'YAML'): string {
  if (text.startsWith('\uFEFF')) return `\uFEFF${patchEmbedded(text.slice(1).replace(/^\uFEFF+/, ''), patch, format)}`;
  const root = readDocument(text);
  const value = changed(root?.value ?? valueOf(null), patch);
  const result = root ? rewritten(text, root, value) : withFirstDocument(text, value, format);
  // YAML has corners where a line means something else once its neighbour has gone. No cluster gets such a result.
  if (!readsAs(result, value))
    throw new Error('the document is laid out so that this patch would change more than it names');
  return result;
}

function changed(root: Value, patch: EmbeddedPatch): Value {
  if ('operations' in patch) {
    // This throws if they are malformed, do not fit, or fail a test.
    jsonPatch(jsonOf(root), patch.operations);
    return operatedOn(root, patch.operations as JsonObject[]);
  }
  if (root.kind === 'map' || (root.kind === 'scalar' && root.json === null)) return merged(root, patch.merge);
  throw new Error('the document is not a YAML or JSON object, so a merge patch would replace all of it');
}

function withFirstDocument(text: string, value: Value, format: string | undefined): string {
  const lineBreak = lineBreakOf(text);
  const before = /(^|[\r\n])$/.test(text) ? text : text + lineBreak;
  if (format !== 'YAML') return before + inline(value, true, '');
  return before + (takesLines(value) ? blockLines(value) : [inline(value, false)]).join(lineBreak) + lineBreak;
}

function readsAs(text: string, value: Value): boolean {
  try {
    return jsonEqual(jsonOf(readDocument(text)?.value ?? valueOf(null)), jsonOf(value));
  } catch {
    return false;
  }
}
