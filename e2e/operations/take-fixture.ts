// `npx tsx e2e/operations/take-fixture.ts VERSION`: keeps a store and a backup that a release made, and its answers.
import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '@umbra/kube';
import { buildRelease, builtProgram, RELEASES, run } from '../harness/index.js';
import { readAnswers } from './answers.js';
import { ADMINISTRATOR_PATHS, TENANT_PATHS } from './questions.js';
import { startReleasedFleet } from './released-fleet.js';
import { buildRichState, takeOffline } from './rich-state.js';
import { statusIsCurrent } from './status-pass.js';

async function takeFixture(version: string | undefined): Promise<string> {
  const release = RELEASES.find((each) => each.version === version);
  if (!release) throw new Error(`name one of the releases: ${RELEASES.map((each) => each.version).join(', ')}`);
  const folder = fileURLToPath(new URL(`fixtures/release-${release.version}`, import.meta.url));
  if (existsSync(folder)) throw new Error(`${folder} exists, and a fixture is never changed`);

  await buildRelease(release);
  const fleet = await startReleasedFleet(release);
  try {
    const { hub, c1, c2 } = fleet;
    const { tenantToken: token } = await buildRichState(fleet);
    // A hub that opens the fixture has no agents. If they were stored as connected, its answers would change after 30 s.
    await takeOffline(fleet, [c1, c2]);
    await statusIsCurrent(hub);
    const answers = await readAnswers(hub, ADMINISTRATOR_PATHS);
    const tenantAnswers = await readAnswers(hub.withToken(token), TENANT_PATHS);

    // A hub that stops in good order leaves its whole store in one file.
    if ((await hub.kill('SIGTERM')) !== 0) throw new Error(`the hub did not stop in good order:\n${hub.logs()}`);
    const backup = ['backup', join(hub.dataDir, 'hub.backup'), '--data-dir', hub.dataDir];
    await run(process.execPath, [builtProgram('umbra-hub', release), ...backup]);
    mkdirSync(folder);
    for (const file of ['umbra.db', 'hub.backup', 'encryption.key'])
      cpSync(join(hub.dataDir, file), join(folder, file));
    writeFileSync(
      join(folder, 'expected.json'),
      `${JSON.stringify({ token, answers, tenantAnswers }, undefined, 1)}\n`,
    );
    return folder;
  } finally {
    await fleet.stop();
  }
}

try {
  console.log(`Wrote ${await takeFixture(process.argv[2])}`);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
