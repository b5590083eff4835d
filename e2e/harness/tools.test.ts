import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeEach, describe, expect, it } from 'vitest';
import { TOOLS } from './catalogue.js';
import { run, temporaryFolder, tool } from './index.js';
import { findTool } from './tools.js';

const published = new Map<string, Buffer | string>();
const server = createServer((request, response) => {
  const body = published.get(`https:/${request.url}`);
  response.statusCode = body === undefined ? 404 : 200;
  response.end(body);
}).listen(0, '127.0.0.1');
await once(server, 'listening');
afterAll(() => void server.close());

const sha256 = (bytes: Buffer): string => createHash('sha256').update(bytes).digest('hex');
const kubectl = readFileSync(await tool('kubectl'));
const release = TOOLS.kubectl.release!;
let folder: string;
let env: NodeJS.ProcessEnv;
let progress: string[];
const find = (name: 'kubectl' | 'etcd'): Promise<string> => findTool(name, env, (line) => progress.push(line));

beforeEach(() => {
  const scratch = temporaryFolder('tools');
  folder = scratch.path;
  const mirror = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  env = { PATH: folder, UMBRA_E2E_CACHE: join(folder, 'cache'), UMBRA_E2E_MIRROR: mirror };
  progress = [];
  published.clear();
  published.set(release.url, kubectl).set(release.checksumUrl, sha256(kubectl));
  return scratch.remove;
});

describe('finding a tool', () => {
  it('downloads a release with progress, and only once', async () => {
    const path = await find('kubectl');
    expect((await run(path, ['version', '--client'])).stdout).toContain('v1.34');
    expect(progress.at(-1)).toBe('  kubectl: 100%');
    published.clear();
    expect(await find('kubectl')).toBe(path);
  });

  it('unpacks an archive whose checksum is one of many', async () => {
    const { url, checksumUrl, member } = TOOLS.etcd.release!;
    mkdirSync(dirname(join(folder, member!)));
    copyFileSync(await tool('etcd'), join(folder, member!));
    await run('tar', ['-cf', 'etcd.tar', member!], { cwd: folder });
    const archive = gzipSync(readFileSync(join(folder, 'etcd.tar')), { level: 0 });
    published
      .set(url, archive)
      .set(checksumUrl, `${'0'.repeat(64)}  other.zip\n${sha256(archive)}  ${basename(url)}\n`);
    expect((await run(await find('etcd'), ['--version'])).stdout).toContain('etcd Version');
  });

  it('keeps nothing of a download that does not match its checksum', async () => {
    published.set(release.url, kubectl.subarray(0, 1000));
    await expect(find('kubectl')).rejects.toThrow(/has the SHA-256 \w+, but \w+ is published/);
    expect(readdirSync(join(folder, 'cache'))).toEqual([]);
  });

  it('names the setting to use when the download fails', async () => {
    published.delete(release.url);
    await expect(find('kubectl')).rejects.toThrow(/set UMBRA_E2E_KUBECTL: .* answered 404/);
  });

  it('lets two installs race, and keeps one', async () => {
    const [first, second] = await Promise.all([find('kubectl'), find('kubectl')]);
    expect(first).toBe(second);
    expect(readdirSync(join(folder, 'cache'))).toHaveLength(2);
  });

  it('takes the right version from PATH', async () => {
    symlinkSync(await tool('kubectl'), join(folder, 'kubectl'));
    expect(await find('kubectl')).toBe(join(folder, 'kubectl'));
  });

  it('passes over a program on PATH that is not the right one', async () => {
    symlinkSync(await tool('helm'), join(folder, 'kubectl'));
    expect(realpathSync(await find('kubectl'))).toContain('/cache/');
  });

  it('obeys a setting, and refuses one that names no program', async () => {
    env.UMBRA_E2E_KUBECTL = await tool('kubectl');
    expect(await find('kubectl')).toBe(env.UMBRA_E2E_KUBECTL);
    env.UMBRA_E2E_KUBECTL = join(folder, 'missing');
    await expect(find('kubectl')).rejects.toThrow('which is not a program');
  });
});
