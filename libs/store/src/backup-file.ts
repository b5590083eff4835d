import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { createGzip, gunzip } from 'node:zlib';
import { messageOf } from '@umbra/kube';
import { newerStore } from './driver.js';
import { writeNewFile } from './new-file.js';
import { StoreRefused } from './store.js';

export interface Pair {
  key: string;
  value: string;
}

export interface Backup {
  revision: number;
  createdAt: string;
  /** As they were stored, so the secret ones are encrypted. The store's stamp is one of them. */
  entries: Pair[];
}

const KIND = 'UmbraBackup';
const VERSION = 1;
const NEWLINE = 0x0a;

/** A backup is gzipped lines of JSON: a header, one line for each entry, and the SHA-256 of all the lines before. */
export async function writeBackup(file: string, { entries, ...header }: Backup): Promise<void> {
  function* lines(): Generator<string> {
    const hash = createHash('sha256');
    for (const record of [
      { kind: KIND, version: VERSION, ...header },
      ...entries.map(({ key, value }) => ({ key, value })),
    ]) {
      const line = `${JSON.stringify(record)}\n`;
      hash.update(line);
      yield line;
    }
    yield trailerFor(hash.digest('hex'));
  }
  try {
    await writeNewFile(file, Readable.from(lines()).pipe(createGzip()));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'EEXIST') throw new StoreRefused(`${file} already exists: choose another name, or remove it`);
    throw new StoreRefused(`cannot write ${file} (${code}): check its folder, permissions and free space`);
  }
}

/** Gives nothing of a backup until all of it has been checked. */
export async function readBackup(file: string): Promise<Backup> {
  const damaged = (): never => {
    throw new StoreRefused(`${file} is cut short, damaged or not an Umbra backup: use another copy`);
  };
  const packed = await readFile(file).catch((error: unknown) => {
    throw new StoreRefused(`cannot read the backup (${messageOf(error)}): check the path`);
  });
  const text = await promisify(gunzip)(packed).catch(damaged);
  const parse = (line: Buffer | undefined): Record<string, unknown> => {
    try {
      return { ...(JSON.parse(String(line)) as object) };
    } catch {
      return damaged();
    }
  };

  const [first, ...rest] = splitLines(text);
  const { kind, version, revision, createdAt } = parse(first);
  if (kind !== KIND || typeof version !== 'number') return damaged();
  if (version > VERSION) throw newerStore(file, version, VERSION);
  const trailer = rest.pop() ?? damaged();
  const digest = createHash('sha256').update(text.subarray(0, -trailer.length)).digest('hex');
  if (trailer.toString() !== trailerFor(digest) || typeof revision !== 'number') return damaged();
  const entries = rest
    .map(parse)
    .map(({ key, value }) => (typeof key === 'string' && typeof value === 'string' ? { key, value } : damaged()));
  return { revision, createdAt: String(createdAt), entries };
}

function trailerFor(sha256: string): string {
  return `${JSON.stringify({ sha256 })}\n`;
}

/** The whole may be longer than a string can be. Each line keeps its newline. */
function* splitLines(text: Buffer): Generator<Buffer> {
  for (let start = 0; start < text.length;) {
    const end = text.indexOf(NEWLINE, start) + 1 || text.length;
    yield text.subarray(start, end);
    start = end;
  }
}
