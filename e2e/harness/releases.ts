import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '@umbra/kube';
import { cacheFolder } from './cache.js';
import { run } from './run.js';

export interface Release {
  version: string;
  /** The full hash, since a short one can become ambiguous as the history grows. */
  commit: string;
}

/** Every release that this checkout must be able to take over from. */
export const RELEASES: Release[] = [{ version: '0.1.0', commit: '216d84fe7534a18c6bd0cce736e1c12ffc59249c' }];

export const REPOSITORY = fileURLToPath(new URL('../..', import.meta.url));

/** Where a release is once it is built. Its SQLite addon suits only one system and one major version of Node.js. */
export function releaseFolder({ commit }: Release): string {
  const { platform, arch, versions, env } = process;
  return join(cacheFolder(env), `umbra-${commit.slice(0, 12)}-${platform}-${arch}-abi${versions.modules}`);
}

export function isBuilt(release: Release): boolean {
  return existsSync(releaseFolder(release));
}

export function whyNotInHistory({ commit }: Release): Promise<string | undefined> {
  return run('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: REPOSITORY }).then(
    () => undefined,
    (error: unknown) =>
      `it is built from the git history, so install git and use a full clone (\`git fetch --unshallow\`): ${messageOf(error).trim()}`,
  );
}
