import type { PageSizes } from '@umbra/apiserver';
import { messageOf } from '@umbra/kube';
import fc from 'fast-check';
import { TINY_PAGES, World } from '../testing/world.js';
import { Checks } from './checks.js';
import { checkRecount } from './recount.js';
import { playRollout } from './rollout-run.js';
import { describeRolloutStory, rolloutStories } from './rollout-steps.js';
import { Run } from './run.js';
import { checkReady, checkRevisions } from './status-checks.js';
import { CLUSTERS, describeStory, stories, SUBSCRIPTIONS, type Story } from './steps.js';

/** Throws if the story breaks a rule. */
export async function playStory({ replicas, steps }: Story, pageSizes?: PageSizes): Promise<void> {
  const clusters = Object.fromEntries(Object.entries(CLUSTERS).map(([name, env]) => [name, { env }]));
  const world = await World.create({ clusters, replicas, pageSizes });
  try {
    const run = new Run(world);
    const checks = new Checks(run);
    await run.command({ do: 'grant', to: 'dev' });
    for (const step of steps) {
      await run.play(step);
      await checkReady(run, step.replica + 1);
      await world.clock.advance(step.thenMs);
      checks.afterStep();
      if (step.thenMs > 0) await checkReady(run, step.replica);
    }
    await run.rest();
    checks.afterStep();
    await checkRevisions(run);
    await checkRecount(world);
    await run.command({ do: 'grant', to: 'all' });
    for (const name of SUBSCRIPTIONS) await run.command({ do: 'force', name });
    await run.rest();
    checks.afterStep();
    await checkRevisions(run);
    checks.atRest();
  } finally {
    await world.end();
  }
}

type Kind<S> = {
  stories: fc.Arbitrary<S>;
  play: (story: S, pageSizes?: PageSizes) => Promise<void>;
  describe: (story: S) => string;
};

async function playSeed<S>(
  { stories: all, play, describe }: Kind<S>,
  seed: number,
  shrink: boolean,
): Promise<string | undefined> {
  const options = { seed, numRuns: 1, unbiased: true, endOnFailure: !shrink };
  const pageSizes = seed % 3 === 0 ? TINY_PAGES : undefined;
  const { counterexample, errorInstance } = await fc.check(
    fc.asyncProperty(all, (story) => play(story, pageSizes)),
    options,
  );
  return counterexample ? `Seed ${seed}: ${messageOf(errorInstance)}\n${describe(counterexample[0])}` : undefined;
}

/**
 * Plays the story of one seed and, for every fourth, one of a gated rollout too. If that breaks a rule, gives it, or the
 * shortest story found that does too. For every third seed, records are stored in pages.
 */
export async function simulate(seed: number, { shrink = true } = {}): Promise<string | undefined> {
  const rollouts = { stories: rolloutStories, play: playRollout, describe: describeRolloutStory };
  return (
    (await playSeed({ stories, play: playStory, describe: describeStory }, seed, shrink)) ??
    (seed % 4 === 0 ? playSeed(rollouts, seed, shrink) : undefined)
  );
}
