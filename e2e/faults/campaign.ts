import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../harness/index.js';
import { Random } from './random.js';
import type { Rig } from './rig.js';
import { Slot } from './slot.js';
import { Tenancy } from './tenancy.js';

export type Campaign = {
  seed: string;
  /** Does the damage, and resolves when it is all mended. */
  disturb: (random: Random) => Promise<void>;
};

export type Findings = { changes: number; checks: number; moves: string[]; broken: string[] };

const SLOTS = 6;
const PACE_MS = 100;

/** Keeps editing and checking while a campaign runs, and then waits for the fleet to converge. */
export async function runCampaign(rig: Rig, { seed, disturb }: Campaign): Promise<Findings> {
  const { hub, sites } = rig;
  const slots = Array.from({ length: SLOTS }, (_, index) => new Slot(`slot-${index}`, hub.client, sites));
  for (const slot of slots) {
    await slot.edit();
    await slot.place(sites);
  }
  const tenancy = await Tenancy.start(rig);
  const findings: Findings = { changes: 0, checks: 0, moves: tenancy.moves, broken: [] };
  const state = { disturbed: true };
  const check = async (): Promise<void> => {
    for (const slot of [...slots, tenancy]) {
      const broken = await slot.check().catch(() => undefined);
      if (broken) findings.checks++;
      findings.broken.push(...(broken ?? []));
    }
  };
  const whileDisturbed = async (step: () => Promise<void>): Promise<void> => {
    while (state.disturbed) await Promise.all([step(), sleep(PACE_MS)]);
  };
  const authors = new Random(`${seed} edits`);
  const change = async (): Promise<void> => {
    const slot = authors.pick(slots);
    // The first stays in every cluster throughout, so that any deletion of it is wrong.
    await (slot === slots[0] ? slot.edit() : slot.act(authors));
    findings.changes++;
  };
  const moves = new Random(`${seed} tenancy`);
  await Promise.all([
    disturb(new Random(`${seed} faults`)).finally(() => (state.disturbed = false)),
    whileDisturbed(change),
    whileDisturbed(() => tenancy.act(moves)),
    whileDisturbed(check),
  ]);
  for (const slot of slots)
    await until(`${slot.name} to converge`, () => slot.assertConverged(), { timeoutMs: 120_000 });
  await check();
  return findings;
}
