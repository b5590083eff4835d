import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { onExit } from './leftovers.js';

/** Where the harness keeps what it installs or builds, from one run to the next. */
export function cacheFolder(env: NodeJS.ProcessEnv): string {
  return resolve(env.UMBRA_E2E_CACHE ?? join(env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'umbra-e2e'));
}

/**
 * An interrupted install must not look whole, and two at once must not mix. A conda environment cannot be moved, so
 * each is made under a name of its own, and a link publishes the first to finish.
 */
export async function fillOnce(folder: string, fill: (draft: string) => Promise<void>): Promise<void> {
  mkdirSync(dirname(folder), { recursive: true });
  const holder = mkdtempSync(`${folder}.`);
  const discard = (): void => rmSync(holder, { recursive: true, force: true });
  const forget = onExit(discard);
  try {
    await fill(join(holder, 'files'));
    symlinkSync(join(basename(holder), 'files'), folder);
  } catch (error) {
    discard();
    if (!existsSync(folder)) throw error;
  } finally {
    forget();
  }
}
