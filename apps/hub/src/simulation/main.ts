import { parseArgs } from 'node:util';
import { countArgument } from '@umbra/runtime';
import { simulate } from './simulate.js';

// `npm run simulate -- [--from SEED] [--seeds COUNT] [--minutes LIMIT] [--keep-going]`

const { values } = parseArgs({
  options: {
    from: { type: 'string', default: '1' },
    seeds: { type: 'string', default: '1000' },
    minutes: { type: 'string', default: '60' },
    'keep-going': { type: 'boolean', default: false },
  },
});
const [from, seeds, minutes] = [countArgument(values.from), countArgument(values.seeds), countArgument(values.minutes)];
const started = Date.now();
let [played, failed] = [0, 0];
while (played < seeds && Date.now() - started < minutes * 60_000 && (failed === 0 || values['keep-going'])) {
  const failure = await simulate(from + played++, { shrink: !values['keep-going'] });
  if (failure) console.error(failure);
  if (failure) failed++;
}
console.log(`${played} seeds from ${from} in ${Math.round((Date.now() - started) / 1000)} s; ${failed} broke a rule`);
process.exitCode = failed > 0 ? 1 : 0;
