import { randomUUID } from 'node:crypto';
import { link, open, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';

/** Makes a file that only its owner can read. It appears whole and durable, and never replaces another. */
export async function writeNewFile(path: string, contents: string | AsyncIterable<Uint8Array>): Promise<void> {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, contents, { mode: 0o600, flag: 'wx' });
    await sync(draft);
    await link(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
  await sync(dirname(path));
}

async function sync(path: string): Promise<void> {
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}
