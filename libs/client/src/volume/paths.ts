import { posix } from 'node:path';
import { VolumeError } from './errors.js';

/** The most files, directories and links in one copy. */
export const MAX_ENTRIES = 500_000;

export const tooManyEntries = (): Error =>
  new VolumeError('Failed', `one copy takes at most ${MAX_ENTRIES} files and directories`);

/** A path from the volume's root, with no slash at either end. The root itself is empty. */
export function pathInVolume(path: string): string {
  const normal = posix.normalize(`./${path}`).replace(/\/$/, '');
  if (path.includes('\0')) throw new VolumeError('BadPath', 'a path cannot hold a null character');
  if (`${normal}/`.startsWith('../')) throw new VolumeError('BadPath', `${path} leads out of the volume`);
  return normal === '.' ? '' : normal;
}

/** As with cp, `DIR/.` stands for what is in a directory, and not for the directory. */
export const namesContents = (path: string): boolean => /(^|\/)\.\.?\/*$/.test(path);

/** Bytes that are not UTF-8 have been read as this character, and the file would get another name. */
export function checkEncoding(name: string): void {
  if (name.includes('\uFFFD')) throw new VolumeError('BadPath', `the name ${name} is not valid UTF-8`);
}
