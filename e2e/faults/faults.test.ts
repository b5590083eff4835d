import { expect, it } from 'vitest';
import { runCampaign } from './campaign.js';
import { allFaults, injectRound } from './injector.js';
import { startRig } from './rig.js';

it('loses nothing, deletes nothing wanted, claims no false success, and converges, under faults', async ({
  onTestFinished,
}) => {
  const rig = await startRig();
  onTestFinished(() => rig.stop());
  const injected = [];
  const findings = await runCampaign(rig, {
    seed: 'short',
    disturb: async (random) => {
      while (injected.length < 16) injected.push(...(await injectRound(allFaults(rig), random)));
    },
  });
  expect(findings.broken, injected.join(', ')).toEqual([]);
  expect(findings.changes).toBeGreaterThan(0);
  expect(findings.moves).toContain('undo');
  expect(findings.checks).toBeGreaterThan(0);
}, 300_000);
