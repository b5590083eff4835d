import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../harness/index.js';
import { Bundle } from './bundle.js';
import type { Findings } from './campaign.js';
import { CLUSTER_FAULTS } from './cluster-faults.js';
import { Random } from './random.js';
import type { Rig } from './rig.js';

export type ClusterCampaign = { seed: string; faults: number; onFault?: (description: string) => void };

/** For how long the hub may say Ready of a cluster that differs, since news of a change takes time to reach it. */
const SETTLE_MS = 15_000;
const PACE_MS = 200;

/**
 * Injects faults inside the clusters, in turn. Throughout, it reads the clusters directly, and compares them with its
 * own record whenever the hub says Ready.
 */
export async function runClusterCampaign(
  rig: Rig,
  { seed, faults, onFault }: ClusterCampaign,
): Promise<Omit<Findings, 'moves'>> {
  const random = new Random(`${seed} in clusters`);
  const bundles = ['bundle-0', 'bundle-1'].map((name) => new Bundle(name, rig.hub.client));
  const findings: Omit<Findings, 'moves'> = { changes: 0, checks: 0, broken: [] };
  const wrongSince = new Map<Bundle, number>();
  const differenceOf = async (bundle: Bundle): Promise<string | undefined> =>
    (await Promise.all(rig.sites.map((site) => bundle.differenceIn(site)))).find(Boolean);

  const check = async (bundle: Bundle): Promise<void> => {
    const isReady = await bundle.isReady();
    const difference = isReady && (await differenceOf(bundle));
    if (isReady) findings.checks++;
    if (!difference) return void wrongSince.delete(bundle);
    const since = wrongSince.get(bundle) ?? performance.now();
    const fault = `${bundle.name} is Ready, but ${difference}`;
    wrongSince.set(bundle, since);
    if (performance.now() - since > SETTLE_MS && !findings.broken.includes(fault)) findings.broken.push(fault);
  };
  /** A promise that is broken ends every wait, so that the run can say what it found. */
  const waitFor = async (what: string, condition: () => Promise<boolean>): Promise<void> => {
    await until(what, async () => findings.broken.length > 0 || condition(), { timeoutMs: 120_000 });
  };
  const converge = async (): Promise<void> => {
    for (const bundle of bundles)
      await waitFor(
        `${bundle.name} to converge`,
        async () => (await bundle.isReady()) && !(await differenceOf(bundle)),
      );
  };

  const disturb = async (): Promise<void> => {
    const kinds = Object.entries(CLUSTER_FAULTS);
    const first = random.below(kinds.length);
    for (let done = 0; done < faults && findings.broken.length === 0; done++) {
      const [site, bundle] = [random.pick(rig.sites), random.pick(bundles)];
      const [name, inject] = kinds[(first + done) % kinds.length] as (typeof kinds)[number];
      await bundle.write('optional');
      findings.changes++;
      await converge();
      onFault?.(`${name} in ${site.name}`);
      const outlast = (): Promise<void> => waitFor('the hub to notice', async () => !(await bundle.isReady()));
      await inject({ rig, site, bundle, random, outlast });
      await converge();
    }
  };

  for (const bundle of bundles) await bundle.start();
  const state = { disturbed: true };
  const keepChecking = async (): Promise<void> => {
    // A hub or a cluster that does not answer shows nothing either way.
    while (state.disturbed)
      await Promise.all([sleep(PACE_MS), ...bundles.map((bundle) => check(bundle).catch(() => undefined))]);
  };
  await Promise.all([disturb().finally(() => (state.disturbed = false)), keepChecking()]);
  return findings;
}
