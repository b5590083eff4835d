import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { chmod, mkdir, rename, rm } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '@umbra/kube';
import { EnvHttpProxyAgent, fetch, type Response } from 'undici';
import type { Release } from './catalogue.js';
import { run } from './run.js';

/** Puts the release's program at `destination`, only if the download matches its published checksum. */
export async function download(release: Release, destination: string, report: (line: string) => void): Promise<void> {
  const name = posix.basename(release.url);
  const scratch = `${destination}.download`;
  const file = join(scratch, name);
  await mkdir(scratch, { recursive: true });
  try {
    const expected = checksumOf(name, await (await get(release.checksumUrl)).text());
    if (!expected) throw new Error(`${release.checksumUrl} has no SHA-256 for ${name}`);
    const actual = await save(await get(release.url), file, (percent) => report(`  ${name}: ${percent}%`));
    if (actual !== expected) throw new Error(`${release.url} has the SHA-256 ${actual}, but ${expected} is published`);
    if (release.member) await run('tar', ['-xzf', file, '-C', dirname(file), release.member]);
    await rename(join(scratch, release.member ?? name), destination);
    await chmod(destination, 0o755);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

function checksumOf(name: string, listing: string): string | undefined {
  const rows = listing.split('\n').map((line) => /^([0-9a-f]{64})(?:\s+\*?(\S+))?$/.exec(line.trim()));
  return rows.find((row) => row && (row[2] ?? name) === name)?.[1];
}

async function get(url: string): Promise<Response> {
  const response = await fetch(url, { dispatcher: new EnvHttpProxyAgent() }).catch((error: Error) => {
    throw new Error(`cannot download ${url}: ${messageOf(error.cause ?? error)}`);
  });
  if (response.ok) return response;
  await response.body?.cancel();
  throw new Error(`cannot download ${url}: the server answered ${response.status}`);
}

/** Resolves to the SHA-256 of what it saved. */
async function save(response: Response, file: string, onProgress: (percent: number) => void): Promise<string> {
  const total = Number(response.headers.get('content-length')) || Infinity;
  const hash = createHash('sha256');
  let received = 0;
  let shown = 0;
  async function* measured(): AsyncGenerator<Uint8Array> {
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      hash.update(chunk);
      received += chunk.length;
      const percent = Math.floor((received / total) * 4) * 25;
      if (percent > shown) onProgress((shown = percent));
      yield chunk;
    }
  }
  await pipeline(measured, createWriteStream(file));
  return hash.digest('hex');
}
