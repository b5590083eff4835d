import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { link, mkdir, symlink, utimes } from 'node:fs/promises';
import { join, posix, sep } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { extract, type Header } from 'tar-stream';
import { VolumeError } from './errors.js';
import { checkEncoding, MAX_ENTRIES, tooManyEntries } from './paths.js';

const WRITE_BYTES = 1024 * 1024;

export interface UnpackOptions {
  /** The archive holds what is in the directory ".", which may be nothing, and no entry for that directory itself. */
  isContents?: boolean;
  onBytes?: (bytes: number) => void;
  onWarning?: (warning: string) => void;
}

/**
 * Unpacks a tar archive of one file, or of the directory ".", as `target`, which must not exist. Gives each file's
 * checksum by its name in the archive.
 *
 * The archive is not trusted. An entry may only be made in a directory that an earlier entry made, and never replaces
 * anything, so nothing is written through a link or outside `target`.
 */
export async function unpack(
  archive: AsyncIterable<Uint8Array>,
  target: string,
  { isContents, onBytes, onWarning }: UnpackOptions = {},
): Promise<Map<string, string>> {
  const sums = new Map<string, string>();
  const directories = new Set<string>();
  let count = 0;
  if (isContents) {
    await mkdir(target);
    directories.add('.');
    count++;
  }
  const placeOf = (name: string, { type }: Header): string => {
    if (++count > MAX_ENTRIES) throw tooManyEntries();
    checkEncoding(name);
    if (count === 1 && (type === 'file' || (type === 'directory' && name === '.'))) return target;
    const [parent, leaf] = [name.slice(0, name.lastIndexOf('/')), name.slice(name.lastIndexOf('/') + 1)];
    const isPlain = name.includes('/') && !/^\.{0,2}$/.test(leaf) && !(sep === '\\' && /[\\:]/.test(leaf));
    if (isPlain && directories.has(parent)) return join(target, name);
    throw new VolumeError('BadPath', `the cluster sent ${name}, which is not inside what was asked for`);
  };

  await eachEntry(archive, async (header, contents) => {
    const name = header.name.replace(/\/$/, '');
    const place = placeOf(name, header);
    const { type, linkname, mode, mtime } = header;
    if (type === 'directory') {
      await mkdir(place, (mode & 0o777) | 0o700);
      directories.add(name);
    } else if (type === 'file') {
      sums.set(name, await save(contents, place, mode & 0o777, onBytes));
      await utimes(place, mtime, mtime);
    } else if (type === 'link' && sums.has(linkname)) {
      await link(join(target, linkname), place);
      sums.set(name, sums.get(linkname) ?? '');
    } else if (type === 'symlink' && staysInside(name, linkname)) await symlink(linkname, place);
    else if (type === 'symlink') onWarning?.(`skipped ${name}, a link to ${linkname}, which may be outside the copy`);
    else onWarning?.(`skipped ${name}, which is not a file, a directory or a link to one`);
  });
  if (count === 0) throw new VolumeError('CutShort', 'the cluster sent an empty archive');
  return sums;
}

/** Only a leading ".." is sure to climb real directories. After a name, which may be a link, it could lead anywhere. */
function staysInside(name: string, linkname: string | null): boolean {
  if (!linkname || posix.isAbsolute(linkname) || (sep === '\\' && /[\\:]/.test(linkname))) return false;
  const steps = linkname.split('/').filter((step) => step !== '.' && step !== '');
  const climbs = steps.lastIndexOf('..') + 1;
  return steps.slice(0, climbs).every((step) => step === '..') && climbs <= name.split('/').length - 2;
}

async function save(
  contents: AsyncIterable<Uint8Array>,
  file: string,
  mode: number,
  onBytes: UnpackOptions['onBytes'],
): Promise<string> {
  const hash = createHash('sha1');
  async function* counted(): AsyncGenerator<Uint8Array> {
    for await (const chunk of contents) {
      hash.update(chunk);
      onBytes?.(chunk.length);
      yield chunk;
    }
  }
  await pipeline(counted, createWriteStream(file, { flags: 'wx', mode, highWaterMark: WRITE_BYTES }));
  return hash.digest('hex');
}

/** Settles only once `take` is no longer at work, so that the caller can remove what it wrote. */
async function eachEntry(
  archive: AsyncIterable<Uint8Array>,
  take: (header: Header, contents: AsyncIterable<Uint8Array>) => Promise<void>,
): Promise<void> {
  const entries = extract();
  const taking = (async (): Promise<void> => {
    for await (const entry of entries) {
      await take(entry.header, entry as AsyncIterable<Uint8Array>);
      entry.resume();
    }
  })();
  const feeding = pipeline(archive, entries as unknown as NodeJS.WritableStream);
  // If one side fails, the other fails only because of that, and may never notice.
  feeding.catch(() => undefined);
  await taking;
  await feeding;
}
