import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { customCases } from './cases/custom.js';
import { kindCases } from './cases/kinds.js';
import { patchCases } from './cases/patches.js';
import { verbCases } from './cases/verbs.js';
import { runOnBoth, startPair, type Pair } from './comparison.js';
import { randomCases } from './cases/random.js';

let pair: Pair;

beforeAll(async () => {
  pair = await startPair();
});
afterAll(() => Promise.all([pair?.hub.stop(), pair?.cluster.stop()]));

describe.each(
  Object.entries({ verbs: verbCases, patches: patchCases, kinds: kindCases, custom: customCases, random: randomCases }),
)('the hub answers as kube-apiserver does: %s', (_family, cases) => {
  it.each(cases.map((test) => [test.name, test] as const))('%s', async (_name, test) => {
    const { hub, real } = await runOnBoth(pair, test);
    // Step by step, since all that follows a difference differs too.
    for (const [index, reply] of real.entries()) {
      if (test.endsAt?.test(JSON.stringify(reply))) break;
      expect(hub[index], `step ${index}: ${JSON.stringify(test.steps[index])}`).toEqual(reply);
    }
  });
});
