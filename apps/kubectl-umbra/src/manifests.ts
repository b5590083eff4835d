import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { messageOf, type KubeObject } from '@umbra/kube';
import { decodeText, parseManifests } from '@umbra/overview';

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
    return decodeText(bytes);
  } catch (cause) {
    throw new Error(`${path}: ${messageOf(cause)}`, { cause });
  }
}

function unreadable(cause: unknown, path: string): unknown {
  const { code, path: file = path } = cause as NodeJS.ErrnoException;
  return code ? new Error(`cannot read ${file}: ${code === 'ENOENT' ? 'it does not exist' : code}`, { cause }) : cause;
}
