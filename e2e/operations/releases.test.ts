import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { builtProgram, run, startHub, temporaryFolder } from '../harness/index.js';
import { readAnswers, withoutNewerConditions } from './answers.js';
import { copyFixture, expectedOf, FIXTURES } from './fixture.js';
import { revisionsAreRecorded } from './revisions.js';
import { statusIsCurrent } from './status-pass.js';

describe.each(readdirSync(FIXTURES))('what %s stored', (fixture) => {
  it.for(['store', 'backup'])('opens whole from its %s', async (source, { onTestFinished }) => {
    const { path, remove } = temporaryFolder('fixture');
    const from = join(FIXTURES, fixture);
    copyFixture(fixture, path, { withStore: source === 'store' });
    if (source === 'backup')
      await run(process.execPath, [builtProgram('umbra-hub'), 'restore', join(from, 'hub.backup'), '--data-dir', path]);
    const hub = await startHub({ dataDir: path });
    onTestFinished(() => hub.stop().then(remove));

    const { token, answers, tenantAnswers } = expectedOf(fixture);
    await revisionsAreRecorded(hub);
    await statusIsCurrent(hub);
    expect(withoutNewerConditions(await readAnswers(hub, Object.keys(answers)))).toMatchObject(answers);

    if (fixture === 'release-0.1.0') {
      const history = async () =>
        (await hub.kubectl(['rollout', 'history', 'deploy/divided', '-n', 'shop'])).stdout.match(/^\d+/gm);
      expect(await history()).toEqual(['1']);
      await hub.kubectl(['rollout', 'restart', 'deploy/divided', '-n', 'shop']);
      await hub.kubectl(['rollout', 'undo', 'deploy/divided', '-n', 'shop']);
      expect(await history()).toEqual(['2', '3']);
    }

    const user = hub.withToken(token);
    // The first fixture did not record what its user was told. That user may see one volume.
    if (fixture === 'format-1')
      expect((await user.kubectl(['get', 'pv', '-o', 'name'])).stdout).toMatch(/^persistentvolume\/pvc-\S+~c1\n$/);
    else
      expect(withoutNewerConditions(await readAnswers(user, Object.keys(tenantAnswers)))).toMatchObject(tenantAnswers);
  });
});
