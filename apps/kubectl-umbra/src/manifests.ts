import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { isJsonObject, messageOf, parseYamlDocuments, valueAt, type Json, type KubeObject } from '@umbra/kube';

/** The objects in a file, in a folder's YAML and JSON files, or for `-` on standard input. */
export async function readManifests(path: string, isRecursive = false): Promise<KubeObject[]> {
  if (path === '-') return parseManifests(await buffer(process.stdin), 'standard input');
  const objects: KubeObject[] = [];
  try {
    const names = (await stat(path)).isDirectory() ? await readdir(path, { recursive: isRecursive }) : undefined;
    const files = names?.filter((name) => /\.(ya?ml|json)$/.test(name)).map((name) => join(path, name)) ?? [path];
    for (const file of files.sort()) objects.push(...parseManifests(await readFile(file), file));
  } catch (cause) {
    throw unreadable(cause, path);
  }
  return objects;
}

/** The text of a file, or for `-` of standard input. */
export async function readText(path: string): Promise<string> {
  const bytes = await (path === '-' ? buffer(process.stdin) : readFile(path)).catch((cause: unknown) => {
    throw unreadable(cause, path);
  });
  try {
    return decode(bytes);
  } catch (cause) {
    throw new Error(`${path}: ${messageOf(cause)}`, { cause });
  }
}

function unreadable(cause: unknown, path: string): unknown {
  const { code, path: file = path } = cause as NodeJS.ErrnoException;
  return code ? new Error(`cannot read ${file}: ${code === 'ENOENT' ? 'it does not exist' : code}`, { cause }) : cause;
}

export function parseManifests(bytes: Uint8Array, source: string): KubeObject[] {
  try {
    return parseYamlDocuments(decode(bytes)).flatMap((document, index) => objectsIn(document, `document ${index + 1}`));
  } catch (cause) {
    throw new Error(`${source}: ${messageOf(cause)}`, { cause });
  }
}

/** Windows PowerShell's `>` writes UTF-16. */
function decode(bytes: Uint8Array): string {
  const mark = Buffer.from(bytes.subarray(0, 2)).toString('hex');
  const encoding = mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8';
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
