import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { constants, type Stats } from 'node:fs';
import { access, lstat, open, readdir, readlink, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pack, type Pack } from 'tar-stream';
import { VolumeError } from './errors.js';
import { checkEncoding, MAX_ENTRIES, tooManyEntries } from './paths.js';
import { textOfScript, type Mount } from './run-script.js';
import { RECEIVE } from './scripts.js';
import type { CopyOptions, CopyResult } from './types.js';

const READ_BYTES = 1024 * 1024;

export interface LocalEntry {
  file: string;
  /** Its name in the archive. */
  name: string;
  stats: Pick<Stats, 'size' | 'mode' | 'mtimeMs'>;
  type: 'file' | 'directory' | 'symlink';
}

/** All that an upload sends, parents first. A link is followed only if it is the source itself. */
export async function survey(source: string, onWarning?: (warning: string) => void): Promise<LocalEntry[]> {
  const entries: LocalEntry[] = [];
  const visit = async (file: string, name: string, found: Stats): Promise<void> => {
    const stats = { size: found.size, mode: found.mode, mtimeMs: found.mtimeMs };
    const type = found.isFile() ? 'file' : found.isDirectory() ? 'directory' : found.isSymbolicLink() && 'symlink';
    if (!type) return onWarning?.(`skipped ${file}, which is not a file, a directory or a link`);
    if (entries.push({ file, name, stats, type }) > MAX_ENTRIES) throw tooManyEntries();
    if (type === 'file') await access(file, constants.R_OK);
    for (const child of type === 'directory' ? await readdir(file) : []) {
      checkEncoding(child);
      await visit(join(file, child), `${name}/${child}`, await lstat(join(file, child)));
    }
  };
  const top = await stat(source);
  if (!top.isFile() && !top.isDirectory())
    throw new VolumeError('BadPath', `${source} is neither a file nor a directory`);
  await visit(source, 'copy', top);
  return entries;
}

export async function upload(
  mount: Mount,
  entries: LocalEntry[],
  to: { path: string; name: string },
  { onProgress }: CopyOptions,
): Promise<CopyResult> {
  const files = entries.filter(({ type }) => type === 'file');
  const totalBytes = files.reduce((sum, { stats }) => sum + stats.size, 0);
  let bytes = 0;
  const archive = packUpload(entries, (more) => onProgress?.({ bytes: (bytes += more), totalBytes }));
  await textOfScript(mount, RECEIVE, [to.path, to.name, `.umbra-${randomBytes(6).toString('hex')}`], archive);
  return { files: files.length, bytes: totalBytes };
}

/** A tar archive of the files under `copy`, then their checksums in `sums`, and last an empty file named `end`. */
export async function* packUpload(entries: LocalEntry[], onBytes: (bytes: number) => void): AsyncGenerator<Uint8Array> {
  const archive = pack();
  const stopping = new AbortController();
  fill(archive, entries, { onBytes, signal: stopping.signal }).catch((error: Error) => archive.destroy(error));
  try {
    yield* archive as AsyncIterable<Uint8Array>;
  } finally {
    stopping.abort();
  }
}

interface Filling {
  onBytes: (bytes: number) => void;
  signal: AbortSignal;
}

async function fill(archive: Pack, entries: LocalEntry[], filling: Filling): Promise<void> {
  // sha1sum refuses a list that is empty.
  const sums = [`${createHash('sha1').digest('hex')}  end\n`];
  for (const entry of entries) {
    const { file, name, type, stats } = entry;
    const header = { name, type, mode: stats.mode & 0o777, mtime: new Date(Math.max(0, stats.mtimeMs)) };
    // A directory that its owner cannot write to could be neither filled nor moved.
    if (type === 'directory') archive.entry({ ...header, mode: header.mode | 0o700 });
    else if (type === 'symlink') archive.entry({ ...header, linkname: await readlink(file) });
    else {
      const sum = await send(entry, archive.entry({ ...header, mode: header.mode | 0o400, size: stats.size }), filling);
      // BusyBox has no way to list a name that holds a line break, so such a file is checked under a second name.
      const listed = /[\n\r]/.test(name) ? `alias-${sums.length}` : name;
      if (listed !== name) archive.entry({ ...header, name: listed, type: 'link', linkname: name });
      sums.push(`${sum}  ${listed}\n`);
    }
  }
  archive.entry({ name: 'sums', mtime: new Date(0) }, sums.join(''));
  archive.entry({ name: 'end', mtime: new Date(0) }, '');
  archive.finalize();
}

/** Gives the file's checksum. */
async function send(
  { file, stats }: LocalEntry,
  sink: ReturnType<Pack['entry']>,
  { onBytes, signal }: Filling,
): Promise<string> {
  const hash = createHash('sha1');
  const changed = (): Error => new VolumeError('ChecksumMismatch', `${file} changed while it was being copied`);
  sink.on('error', () => undefined);
  const handle = await open(file);
  try {
    for (let left = stats.size; left > 0;) {
      const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(Math.min(left, READ_BYTES)));
      if (bytesRead === 0) throw changed();
      left -= bytesRead;
      const chunk = buffer.subarray(0, bytesRead);
      hash.update(chunk);
      if (!sink.write(chunk)) await once(sink as unknown as NodeJS.EventEmitter, 'drain', { signal });
      onBytes(bytesRead);
    }
    const now = await handle.stat();
    if (now.size !== stats.size || now.mtimeMs !== stats.mtimeMs) throw changed();
  } finally {
    await handle.close();
  }
  sink.end(undefined);
  return hash.digest('hex');
}
