import { readdir, readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { extname, join } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { messageOf, StatusError } from '@umbra/kube';
import { EVERY_REPLY } from './replies.js';

type Asset = { type: string; plain: Buffer; gzipped: Buffer };
export type Assets = ReadonlyMap<string, Asset>;

export const PAGE = 'index.html';

const TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

const PAGE_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  // The editor and the terminal write style sheets of their own.
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy to vouch for one, no string can become markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

/** Reads the built console whole, so that no request names a file, and an upgrade on disk changes nothing that runs. */
export async function loadAssets(folder: string): Promise<Assets> {
  try {
    const assets = new Map<string, Asset>();
    for (const name of new Set([PAGE, ...(await readdir(folder))])) {
      const type = TYPES[extname(name)];
      if (!type) continue;
      const plain = await readFile(join(folder, name));
      assets.set(name, { type, plain, gzipped: await promisify(gzip)(plain) });
    }
    return assets;
  } catch (cause) {
    throw new Error(`the console's files are missing (${messageOf(cause)}): run \`npm run build\``, { cause });
  }
}

export function sendAsset(assets: Assets, name: string, request: IncomingMessage, response: ServerResponse): void {
  const asset = assets.get(name);
  if (!asset) throw new StatusError(404, 'NotFound', 'the console has no such file');
  const isGzipped = /\bgzip\b/.test(request.headers['accept-encoding'] ?? '');
  const body = isGzipped ? asset.gzipped : asset.plain;
  response.writeHead(200, {
    ...EVERY_REPLY,
    'content-type': asset.type,
    'content-length': body.length,
    ...(isGzipped && { 'content-encoding': 'gzip' }),
    vary: 'accept-encoding',
    // Every other file has its digest in its name.
    'cache-control': name === PAGE ? 'no-store' : 'max-age=31536000, immutable',
    'content-security-policy': PAGE_POLICY,
    'cross-origin-opener-policy': 'same-origin',
  });
  response.end(body);
}
