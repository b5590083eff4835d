import { cpSync, existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '@umbra/kube';
import { fillOnce } from './cache.js';
import { isBuilt, releaseFolder, REPOSITORY, whyNotInHistory, type Release } from './releases.js';
import { run } from './run.js';

const NPM_TIMEOUT_MS = 20 * 60_000;
const SQLITE = 'node_modules/better-sqlite3';
const SQLITE_ADDON = `${SQLITE}/build/Release/better_sqlite3.node`;

/** Builds a release into the cache, from its commit and its own lockfile, unless it is there already. */
export async function buildRelease(release: Release): Promise<void> {
  if (isBuilt(release)) return;
  try {
    const obstacle = await whyNotInHistory(release);
    if (obstacle) throw new Error(obstacle);
    process.stderr.write(`Building release ${release.version} into ${releaseFolder(release)}\n`);
    await fillOnce(releaseFolder(release), async (draft) => {
      await extract(release, draft);
      await npm(draft, 'ci', '--include=dev', '--ignore-scripts', '--prefer-offline');
      await npm(draft, 'run', 'prepare');
      await npm(draft, 'prune', '--omit=dev', '--ignore-scripts', '--prefer-offline');
      await provideSqliteAddon(draft);
    });
  } catch (cause) {
    throw new Error(`cannot build release ${release.version}: ${messageOf(cause)}`, { cause });
  }
}

async function extract({ commit }: Release, folder: string): Promise<void> {
  const archive = `${folder}.tar`;
  mkdirSync(folder);
  await run('git', ['archive', '--output', archive, commit], { cwd: REPOSITORY });
  await run('tar', ['-xf', archive, '-C', folder]);
  rmSync(archive);
}

async function npm(folder: string, ...args: string[]): Promise<void> {
  await run('npm', [...args, '--no-audit', '--no-fund'], { cwd: folder, timeoutMs: NPM_TIMEOUT_MS });
}

/** Compiling the addon takes minutes, so this checkout's is copied if it is of the same version. */
async function provideSqliteAddon(folder: string): Promise<void> {
  const versionIn = (root: string): string =>
    (JSON.parse(readFileSync(join(root, SQLITE, 'package.json'), 'utf8')) as { version: string }).version;
  const installed = join(REPOSITORY, SQLITE_ADDON);
  if (existsSync(installed) && versionIn(REPOSITORY) === versionIn(folder))
    cpSync(installed, join(folder, SQLITE_ADDON));
  else await npm(folder, 'rebuild', 'better-sqlite3');
  // An addon that was compiled for another Node.js must not get into the cache.
  await run(process.execPath, ['--input-type=commonjs', '--eval', "new (require('better-sqlite3'))(':memory:')"], {
    cwd: folder,
  });
}
