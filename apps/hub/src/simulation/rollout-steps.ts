import fc from 'fast-check';
import type { AgentFault, ReplicaFault } from './faults.js';
import { describeSteps } from './steps.js';

export const FLEET = { d1: 'dev', d2: 'dev', p1: 'prod', p2: 'prod', p3: 'prod' };

/** Where a release goes wrong: its workload in one wave, or dev's check. */
export type Flaw = 'none' | 'dev' | 'prod' | 'check';

export type RolloutStep = (
  { do: 'release'; flaw: Flaw } | { do: 'promote' } | { do: 'undo' } | AgentFault | ReplicaFault
) & {
  replica: number;
  thenMs: number;
};

export type Gates = {
  soakSeconds: number;
  maxConcurrent: number;
  approval: 'Automatic' | 'Manual';
  onFailure: 'Halt' | 'Undo';
  unreachable: 'Wait' | 'Skip';
};

export type RolloutStory = { replicas: number; gates: Gates; steps: RolloutStep[] };

const is = fc.constantFrom;
const timing = { replica: fc.nat(1), thenMs: is(0, 4, 150, 2010, 3100, 5150, 9000, 16_000, 30_000) };
const cluster = is(...Object.keys(FLEET));

const anyStep = fc.oneof(
  {
    weight: 3,
    arbitrary: fc.record({ do: is('release'), flaw: is('none', 'none', 'none', 'dev', 'prod', 'check'), ...timing }),
  },
  { weight: 3, arbitrary: fc.record({ do: is('promote', 'promote', 'promote', 'undo'), ...timing }) },
  {
    weight: 2,
    arbitrary: fc.record({ do: is('disconnect', 'stop agent', 'start agent', 'delay reports'), cluster, ...timing }),
  },
  {
    weight: 4,
    arbitrary: fc.record({ do: is('restart replica', 'crash leader', 'lag replica', 'stall replica'), ...timing }),
  },
);

export const rolloutStories: fc.Arbitrary<RolloutStory> = fc.record({
  replicas: is(1, 2, 3),
  gates: fc.record({
    soakSeconds: is(10, 0),
    maxConcurrent: is(1, 2),
    approval: is('Automatic', 'Manual'),
    onFailure: is('Halt', 'Undo'),
    unreachable: is('Wait', 'Skip'),
  }),
  steps: fc.array(anyStep as fc.Arbitrary<RolloutStep>, { maxLength: 25, size: 'max' }),
});

export function describeRolloutStory({ replicas, gates, steps }: RolloutStory): string {
  return [
    `With ${replicas} replica(s), and a rollout with ${JSON.stringify(gates)}:`,
    ...describeSteps(replicas, steps),
  ].join('\n');
}
