import { expect, it } from 'vitest';
import { runClusterCampaign } from './cluster-campaign.js';
import { CLUSTER_FAULTS } from './cluster-faults.js';
import { startRig } from './rig.js';

it('says Ready only of clusters that have what they should, under faults inside them', async ({ onTestFinished }) => {
  const rig = await startRig();
  onTestFinished(() => rig.stop());
  const [injected, faults] = [[], Object.keys(CLUSTER_FAULTS).length];
  const findings = await runClusterCampaign(rig, { seed: 'short', faults, onFault: (fault) => injected.push(fault) });
  expect(findings.broken, injected.join(', ')).toEqual([]);
  expect(injected).toHaveLength(faults);
  expect(findings.checks).toBeGreaterThan(0);
}, 300_000);
