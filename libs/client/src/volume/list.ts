import { constants } from 'node:fs';
import { textOfScript, type Mount } from './run-script.js';
import { LIST } from './scripts.js';
import type { VolumeEntry } from './types.js';

const TYPES: Record<number, VolumeEntry['type']> = {
  [constants.S_IFREG]: 'file',
  [constants.S_IFDIR]: 'directory',
  [constants.S_IFLNK]: 'symlink',
};

export async function list(mount: Mount, path: string): Promise<VolumeEntry[]> {
  const listing = await textOfScript(mount, LIST, [path]);
  const records = listing.matchAll(/([\da-f]+) (\d+) (-?\d+) (\d+) (\d+) \.\/([^/]+)\/\n/gy);
  const entries = [...records].map(([, hex = '', size, seconds, uid, gid, name = '']): VolumeEntry => {
    const mode = Number.parseInt(hex, 16);
    return {
      name,
      type: TYPES[mode & constants.S_IFMT] ?? 'other',
      mode: mode & 0o7777,
      size: Number(size),
      modified: new Date(Number(seconds) * 1000),
      uid: Number(uid),
      gid: Number(gid),
    };
  });
  return entries.sort((a, b) => (a.name < b.name ? -1 : 1));
}
