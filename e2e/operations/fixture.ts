import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Answers } from './answers.js';

/** Each folder in here is what a released hub stored, and what it answered. A folder is never changed. */
export const FIXTURES = fileURLToPath(new URL('fixtures', import.meta.url));

/** `token` is that of the user who got `tenantAnswers`. */
export type Expected = { token: string; answers: Answers; tenantAnswers: Answers };

export function expectedOf(fixture: string): Expected {
  return JSON.parse(readFileSync(join(FIXTURES, fixture, 'expected.json'), 'utf8')) as Expected;
}

/** Makes `dataDir` a data directory with the fixture's key, and with its SQLite store unless that is left out. */
export function copyFixture(fixture: string, dataDir: string, { withStore = true } = {}): void {
  for (const file of ['encryption.key', ...(withStore ? ['umbra.db'] : [])])
    cpSync(join(FIXTURES, fixture, file), join(dataDir, file));
}
