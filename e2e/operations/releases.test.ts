import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { builtProgram, run, startHub, temporaryFolder } from '../harness/index.js';
import { readEverything } from './everything.js';

// Each folder is what a hub of that format stored, and what it answered. A folder is never changed.
const FIXTURES = fileURLToPath(new URL('fixtures', import.meta.url));

describe.each(readdirSync(FIXTURES))('what %s stored', (format) => {
  it.for(['store', 'backup'])('opens whole from its %s', async (source, { onTestFinished }) => {
    const { path, remove } = temporaryFolder('fixture');
    const from = join(FIXTURES, format);
    for (const file of ['encryption.key', ...(source === 'store' ? ['umbra.db'] : [])])
      cpSync(join(from, file), join(path, file));
    if (source === 'backup')
      await run(process.execPath, [builtProgram('umbra-hub'), 'restore', join(from, 'hub.backup'), '--data-dir', path]);
    const hub = await startHub({ dataDir: path });
    onTestFinished(() => hub.stop().then(remove));

    const { token, answers } = JSON.parse(readFileSync(join(from, 'expected.json'), 'utf8'));
    expect(await readEverything(hub)).toMatchObject(answers);
    expect((await hub.withToken(token).kubectl(['get', 'pv', '-o', 'name'])).stdout).toMatch(
      /^persistentvolume\/pvc-\S+~c1\n$/,
    );
  });
});
