import { expect, it } from 'vitest';
import { parseLabelling } from './cluster-changes.js';

it('tells clusters from labels to set and to remove', () => {
  expect(parseLabelling(['c1', 'eu-2', 'env=prod', 'example.com/tier-', 'empty='])).toEqual({
    clusters: ['c1', 'eu-2'],
    labels: { env: 'prod', 'example.com/tier': null, empty: '' },
  });
});

it.each([
  ['c1', /KEY=VALUE/],
  ['env=prod', /name a cluster/],
  ['c1 env=a=b', /a=b/],
  ['c1 -', /Invalid value/],
  ['c1 env=a env-', /env is given twice/],
  ['c1 clusters.clusternet.io/cluster-name=c2', /only the hub sets/],
])('refuses `label %s`', (line, message) => {
  expect(() => parseLabelling(line.split(' '))).toThrow(message);
});
