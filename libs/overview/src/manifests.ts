import type { ObjectClient } from '@umbra/client/portable';
import { groupOf, isJsonObject, messageOf, parseYamlDocuments, valueAt, type Json, type KubeObject } from '@umbra/kube';

export function parseManifests(bytes: Uint8Array, source: string): KubeObject[] {
  try {
    return parseYamlDocuments(decodeText(bytes)).flatMap((document, index) =>
      objectsIn(document, `document ${index + 1}`),
    );
  } catch (cause) {
    throw new Error(`${source}: ${messageOf(cause)}`, { cause });
  }
}

/** Windows PowerShell's `>` writes UTF-16. */
export function decodeText(bytes: Uint8Array): string {
  const mark = ((bytes[0] ?? 0) << 8) | (bytes[1] ?? 0);
  const encoding = mark === 0xfffe ? 'utf-16le' : mark === 0xfeff ? 'utf-16be' : 'utf-8';
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes('\0')) return text;
  } catch {
    // Either error is mended in the same way, so they share a message.
  }
  throw new Error('it is not UTF-8 text: save it as UTF-8');
}

function objectsIn(document: Json, where: string): KubeObject[] {
  if (!isJsonObject(document)) throw new Error(`${where} is not a Kubernetes object`);
  const { kind, items } = document;
  if (typeof kind === 'string' && kind.endsWith('List') && Array.isArray(items)) {
    return items.flatMap((item, index) => objectsIn(item, `item ${index + 1} of ${where}`));
  }
  for (const field of ['apiVersion', 'kind', 'metadata.name']) {
    const value = valueAt(document, field.split('.'));
    if (typeof value !== 'string' || value === '') throw new Error(`${where} needs ${field}, as text`);
  }
  return [document as KubeObject];
}

/** Whether an object's kind is namespaced. The kind may be defined only among `all`. */
export async function hasNamespace(client: ObjectClient, object: KubeObject, all: KubeObject[]): Promise<boolean> {
  const definition = all.find(
    (each) =>
      each.kind === 'CustomResourceDefinition' &&
      valueAt(each, ['spec', 'group']) === groupOf(object.apiVersion) &&
      valueAt(each, ['spec', 'names', 'kind']) === object.kind,
  );
  return definition
    ? valueAt(definition, ['spec', 'scope']) === 'Namespaced'
    : (await client.resourceOf(object)).namespaced;
}
