import { Command } from 'commander';
import { expect, it } from 'vitest';
import { addRolloutOptions, rolloutSpecOf } from './rollout-options.js';

function specOf(line, ...more) {
  const command = new Command().exitOverride().configureOutput({ writeErr: () => undefined });
  return rolloutSpecOf(
    addRolloutOptions(command)
      .parse([...line.split(' '), ...more], { from: 'user' })
      .opts(),
  );
}

it('gives a gate to the wave that it names, or else to each', () => {
  const gates = '--check prod-eu=job/deep --check smoke --manual prod-eu --max-concurrent prod-eu=25%';
  const rules = '--soak 5m --deadline 10m --max-failures 0 --undo-on-failure --skip-unreachable';
  expect(
    specOf(`--waves-by env=dev,Prod_EU ${gates} ${rules} --window`, 'prod-eu=0 9 * * 1,4 6h Europe/Berlin'),
  ).toEqual({
    waves: [
      { name: 'dev', clusterSelector: { matchLabels: { env: 'dev' } }, check: { job: 'smoke' } },
      {
        name: 'prod-eu',
        clusterSelector: { matchLabels: { env: 'Prod_EU' } },
        check: { job: 'deep' },
        approval: 'Manual',
        maxConcurrent: '25%',
        windows: [{ schedule: '0 9 * * 1,4', duration: '6h', timeZone: 'Europe/Berlin' }],
      },
    ],
    soakSeconds: 300,
    progressDeadlineSeconds: 600,
    maxFailures: 0,
    onFailure: 'Undo',
    unreachable: 'Skip',
  });
});

it('knows a wave with no name by its position', () => {
  expect(specOf('--waves 1,50% --max-concurrent 2=3').waves).toEqual([{ count: 1 }, { percent: 50, maxConcurrent: 3 }]);
});

it.each([
  ['--undo-on-failure', '--undo-on-failure needs --waves or --waves-by'],
  ['--waves-by env=dev,prod --manual prd', 'there is no wave prd: the waves are dev, prod'],
  ['--waves-by dev,prod', 'a label and its values'],
  ['--waves-by env=dev,,prod', 'cannot be empty'],
  ['--waves 1 --waves-by env=dev', 'cannot be used with'],
  ['--waves 1 --window 6h', 'five cron fields, a duration'],
])('refuses %s', (line, cause) => expect(() => specOf(line)).toThrow(cause));
