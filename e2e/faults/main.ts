// `npm run faults -- [--faults COUNT | --soak MINUTES] [--replicas COUNT] [--seed TEXT]`
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { runCampaign } from './campaign.js';
import { allFaults, injectRound, pathFaults } from './injector.js';
import type { Random } from './random.js';
import { startRig } from './rig.js';
import { sample, trends, type Sample } from './soak.js';

const SOAK_GAP_MS = 5000;

const { values } = parseArgs({
  options: {
    faults: { type: 'string', default: '200' },
    soak: { type: 'string' },
    replicas: { type: 'string', default: '1' },
    seed: { type: 'string', default: String(Date.now()) },
  },
});
const rig = await startRig(Number(values.replicas));
const injected: string[] = [];
const samples: Sample[] = [];

async function breakThings(random: Random): Promise<void> {
  while (injected.length < Number(values.faults)) {
    const round = await injectRound(allFaults(rig), random);
    console.log(`${injected.push(...round)}: ${round.join(', ')}`);
  }
}

/** Only connections are broken, since a process that is killed starts again with no leak. */
async function soak(random: Random): Promise<void> {
  for (const end = Date.now() + Number(values.soak) * 60_000; Date.now() < end;) {
    injected.push(...(await injectRound(pathFaults(rig), random)));
    await sleep(SOAK_GAP_MS);
    samples.push(sample(rig));
  }
}

try {
  console.log(`seed ${values.seed}`);
  const { changes, checks, moves, broken } = await runCampaign(rig, {
    seed: values.seed,
    disturb: values.soak ? soak : breakThings,
  });
  console.log(
    `${injected.length} faults, ${changes} changes, ${checks} checks, ${broken.length} broken promises; converged`,
  );
  for (const move of new Set(moves)) console.log(`${move}: ${moves.filter((each) => each === move).length} times`);
  for (const fault of broken) console.log(fault);
  if (values.soak) console.table(trends(samples));
  process.exitCode = broken.length === 0 && trends(samples).every(({ flat }) => flat) ? 0 : 1;
} finally {
  await rig.stop();
}
