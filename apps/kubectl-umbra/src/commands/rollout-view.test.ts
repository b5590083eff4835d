import { rolloutOf, verdictOf } from '@umbra/overview';
import { expect, it } from 'vitest';
import { describeRollout } from './rollout-view.js';

const wave = (name, revision, state, rest = {}) => ({
  name,
  revision,
  state,
  message: state,
  clusters: 1,
  healthy: 1,
  ...rest,
});
const PASSED = [wave('dev', 2, 'Passed'), wave('prod', 2, 'Passed')];

/** Each condition is given as `true`, or as the reason why it is false. */
function app(given, status = {}, spec = { rollout: {} }) {
  const conditions = Object.entries(given).map(([type, reason]) =>
    reason === true ? { type, status: 'True', message: type } : { type, status: 'False', reason, message: reason },
  );
  const metadata = { name: 'app', namespace: 'shop', generation: 3 };
  return { metadata, spec, status: { observedGeneration: 3, revision: 2, waves: PASSED, conditions, ...status } };
}

it.each([
  ['all is well', app({ Ready: true, RolledOut: true }), 'Done'],
  ['the status is about an earlier spec', app({ Ready: true, RolledOut: true }, { observedGeneration: 2 }), 'Waiting'],
  ['the last wave still soaks', app({ Ready: true, RolledOut: 'Soaking' }), 'Waiting'],
  ['a refusal may yet pass', app({ Ready: 'RolloutHalted', Stalled: true, RolledOut: 'Updating' }), 'Waiting'],
  ['a wave has halted', app({ Ready: 'RolloutHalted', RolledOut: 'Halted' }), 'Failed'],
  ['it was undone', app({ Ready: 'RolledBack', RolledOut: 'Undone' }), 'Failed'],
  ['a feed is missing', app({ Applied: 'FeedNotFound', Ready: 'FeedNotFound', RolledOut: true }), 'Waiting'],
  [
    'its owner may send nothing',
    app({ Scheduled: 'Forbidden', Ready: 'Forbidden', RolledOut: 'NoClusters' }),
    'Failed',
  ],
  ['a cluster has only just been chosen', app({ Ready: 'Pending', RolledOut: true }), 'Waiting'],
  [
    'a failure is within the budget',
    app(
      { Ready: 'ApplyFailed', Stalled: true, RolledOut: true },
      { waves: [wave('dev', 2, 'Passed', { failed: ['c1'] })] },
    ),
    'Done',
  ],
  ['it has no rollout, and is Ready', app({ Ready: true }, { waves: undefined }, {}), 'Done'],
  [
    'it has no rollout, and is stalled',
    app({ Ready: 'ApplyFailed', Stalled: true }, { waves: undefined }, {}),
    'Failed',
  ],
])('judges a rollout when %s', (_when, subscription, outcome) => expect(verdictOf(subscription).outcome).toBe(outcome));

it.each([
  ['the waves are those from before an edit', { wave: 'dev' }, 'Pending', {}, 'Waiting'],
  ['a later wave has halted', { wave: 'dev' }, 'Halted', { waves: [PASSED[0], wave('prod', 2, 'Halted')] }, 'Done'],
  [
    'an earlier one has',
    { wave: 'prod' },
    'Halted',
    { waves: [wave('dev', 2, 'Halted'), wave('prod', 1, 'Passed')] },
    'Failed',
  ],
  [
    'a newer Revision has halted in an earlier one',
    { wave: 'prod', revision: 1 },
    'Halted',
    { waves: [wave('dev', 2, 'Halted'), wave('prod', 1, 'Updating')] },
    'Waiting',
  ],
  ['the Revision was rejected', { wave: 'dev' }, 'Undone', { rejectedRevisions: [2] }, 'Failed'],
  ['the wave has gone past it', { wave: 'dev', revision: 1 }, true, {}, 'Failed'],
])('judges one wave when %s', (_when, goal, RolledOut, status, outcome) =>
  expect(verdictOf(app({ Ready: true, RolledOut }, status), goal).outcome).toBe(outcome),
);

it('shows the time left, puts trouble first in a large fleet, and keeps what a cluster said as text', () => {
  const waves = [wave('dev', 2, 'Soaking', { until: '2030-01-01T00:05:00Z' })];
  const delivery = (cluster, reason, message?) => ({
    spec: { cluster },
    status: { wave: 'dev', revision: 2, conditions: [{ type: 'Ready', reason, message }] },
  });
  const deliveries = [
    ...Array.from({ length: 40 }, (_, at) => delivery(`c${at}`, 'Healthy')),
    delivery('z', 'Odd', '\x1b[2J'),
  ];
  const view = rolloutOf(app({ Ready: true, RolledOut: 'Soaking' }, { waves }), deliveries);
  const text = describeRollout(view, Date.parse('2030-01-01T00:00:30Z')).join('\n');
  expect(text).toMatch(/^z +dev +2 +Odd +\\u001b\[2J\nand 11 more$/m);
  expect(text).toContain('The soak ends in 4m30s.');
});
