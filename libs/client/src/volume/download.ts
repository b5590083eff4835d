import type { Stats } from 'node:fs';
import { lstat, mkdir, mkdtemp, readdir, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { VolumeError } from './errors.js';
import { runScript, textOfScript, type Mount } from './run-script.js';
import { ARCHIVE, CHECKSUMS, SIZES } from './scripts.js';
import type { CopyOptions, CopyResult, VolumeOptions } from './types.js';
import { unpack } from './unpack.js';

/** `name` is what the copy is called if the destination is a directory. */
export async function download(
  mount: Mount,
  from: { path: string; name: string },
  destination: string,
  { onProgress, onWarning }: CopyOptions & Pick<VolumeOptions, 'onWarning'>,
): Promise<CopyResult> {
  const isInto = destination.endsWith('/') || destination.endsWith(sep) || (await isDirectory(destination));
  const named = isInto ? join(destination, from.name) : destination;
  const present = await stat(named).catch(ifMissing);
  if (present && !present.isFile() && !present.isDirectory())
    throw new VolumeError('BadPath', `${named} is neither a file nor a directory`);
  // The user's own link is followed here, and none below it.
  const target = present ? await realpath(named) : named;
  const beside = present?.isDirectory() ? target : dirname(target);
  await mkdir(beside, { recursive: true });
  const staging = await mkdtemp(join(beside, '.umbra-'));
  const done = new AbortController();
  const reading = { ...mount, signal: AbortSignal.any([mount.signal, done.signal]) };
  try {
    const progress: { bytes: number; totalBytes?: number } = { bytes: 0 };
    const onBytes = (bytes: number): void => {
      progress.bytes += bytes;
      onProgress?.({ ...progress });
    };
    const listing = textOfScript(reading, CHECKSUMS, [from.path]);
    listing.catch(() => undefined);
    // Only the progress bar needs the size, so the copy neither waits for it nor fails with it.
    if (onProgress) {
      textOfScript(reading, SIZES, [from.path]).then(
        (sizes) => (progress.totalBytes = sizes.split('\n').reduce((sum, size) => sum + Number(size), 0)),
        () => undefined,
      );
    }
    const copy = join(staging, 'copy');
    const archive = runScript(reading, ARCHIVE, [from.path]);
    const sums = await unpack(archive, copy, { isContents: from.path === '', onBytes, onWarning });
    verify(sums, parseChecksums(await listing));
    const moves = await movesFor(copy, target);
    mount.signal.throwIfAborted();
    for (const [source, place] of moves) await rename(source, place);
    return { files: sums.size, bytes: progress.bytes };
  } finally {
    done.abort();
    await rm(staging, { recursive: true, force: true });
  }
}

/** GNU's sha1sum escapes an odd name, and starts its line with a backslash. BusyBox's prints it as it is. */
export function parseChecksums(listing: string): Map<string, string> {
  const escapes: Record<string, string> = { n: '\n', r: '\r' };
  const records = listing.matchAll(/(\\?)([\da-f]{40}) {2}(.*?)\n(?=\\?[\da-f]{40} {2}\.\/|$)/gsy);
  return new Map(
    [...records].map(([, isEscaped, sum = '', name = '']) => [
      isEscaped ? name.replace(/\\(.)/g, (_, letter: string) => escapes[letter] ?? letter) : name,
      sum,
    ]),
  );
}

function verify(received: Map<string, string>, expected: Map<string, string>): void {
  const wrong = [...received.keys(), ...expected.keys()].find((name) => received.get(name) !== expected.get(name));
  if (wrong === undefined) return;
  const problem = `${wrong} does not match its checksum in the volume, as when it is written to during the copy`;
  throw new VolumeError('ChecksumMismatch', problem);
}

/** The renames that merge `source` into `place`. All are found first, so that a clash leaves everything as it was. */
async function movesFor(source: string, place: string, moves: [string, string][] = []): Promise<[string, string][]> {
  const [incoming, present] = [await lstat(source), await lstat(place).catch(ifMissing)];
  if (present && incoming.isDirectory() !== present.isDirectory())
    throw new VolumeError('BadPath', `${place}: ${present.isDirectory() ? 'Is' : 'Not'} a directory`);
  if (!present?.isDirectory()) moves.push([source, place]);
  else for (const name of await readdir(source)) await movesFor(join(source, name), join(place, name), moves);
  return moves;
}

async function isDirectory(path: string): Promise<boolean> {
  return (await stat(path).catch(ifMissing))?.isDirectory() ?? false;
}

function ifMissing(error: NodeJS.ErrnoException): Stats | undefined {
  if (error.code === 'ENOENT') return undefined;
  throw error;
}
