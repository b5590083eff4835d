// `npm run faults:in-cluster -- [--faults COUNT] [--seed TEXT]`
import { parseArgs } from 'node:util';
import { runClusterCampaign } from './cluster-campaign.js';
import { startRig } from './rig.js';

const { values } = parseArgs({
  options: { faults: { type: 'string', default: '50' }, seed: { type: 'string', default: String(Date.now()) } },
});
if (!/^[1-9]\d*$/.test(values.faults)) throw new Error('--faults must be a whole number above 0');
const rig = await startRig();
try {
  let injected = 0;
  console.log(`seed ${values.seed}`);
  const { checks, broken } = await runClusterCampaign(rig, {
    seed: values.seed,
    faults: Number(values.faults),
    onFault: (fault) => console.log(`${++injected}: ${fault}`),
  });
  console.log(`${injected} faults, ${checks} comparisons while Ready, ${broken.length} broken promises`);
  for (const fault of broken) console.log(fault);
  process.exitCode = broken.length === 0 ? 0 : 1;
} finally {
  await rig.stop();
}
