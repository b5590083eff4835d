import { LABEL } from '@umbra/api';
import { expect, it } from 'vitest';
import { groupsOf, labelKeysOf, matcherOf, surveyOf, troublesOf } from './survey.js';

const ready = (reason) => ({
  conditions: [{ type: 'Ready', status: reason === 'Healthy' ? 'True' : 'False', reason, message: `it is ${reason}` }],
});
const cluster = (name, labels, reason = 'Healthy'): any => ({
  metadata: { name, labels },
  spec: {},
  status: ready(reason),
});
const subscription = (name, reason): any => ({
  metadata: { namespace: 'shop', name, uid: name },
  spec: {},
  status: ready(reason),
});
const delivery = (owner, to, reason): any => ({
  metadata: { labels: { [LABEL.subscription]: owner } },
  spec: { cluster: to },
  status: {
    ...ready(reason),
    revision: 1,
    problems: reason === 'Healthy' ? [] : [{ object: 'Service/shop/api', reason, message: 'no port' }],
  },
});

const CLUSTERS = [
  cluster('a', { env: 'prod' }),
  cluster('b', { env: 'prod-eu' }),
  cluster('c', { zone: '1' }, 'AgentOffline'),
];
const survey = surveyOf(
  CLUSTERS,
  [subscription('web', 'ClusterNotReady'), subscription('api', 'ApplyFailed')],
  [
    delivery('web', 'a', 'Healthy'),
    delivery('web', 'c', 'ClusterNotReady'),
    delivery('api', 'b', 'ApplyFailed'),
    delivery('gone', 'a', 'ApplyFailed'),
  ],
);

it('shows each cluster as the worst that it runs, and the worst cluster first', () => {
  expect(survey.tiles.map(({ name, label }) => `${name} ${label}`)).toEqual(['b Failing', 'c Offline', 'a Ready']);
});

it('lists each trouble once, with its cause', () => {
  expect(troublesOf(survey).map(({ cause }) => cause)).toEqual(['b: Service shop/api: no port', 'it is AgentOffline']);
});

it('groups by any label, with the clusters that lack it last', () => {
  expect(labelKeysOf(CLUSTERS)).toEqual(['env', 'zone']);
  expect(groupsOf(survey.tiles, 'env').map(({ name }) => name)).toEqual(['env=prod', 'env=prod-eu', 'No env']);
  expect(groupsOf(survey.tiles, 'constructor').map(({ name }) => name)).toEqual(['No constructor']);
});

it('filters by a part of a name or label, or by a whole label', () => {
  const kept = (filter) => CLUSTERS.filter(matcherOf(filter)).map(({ metadata }) => metadata.name);
  expect([kept('prod'), kept('env=prod'), kept('prod b'), kept(' ')]).toEqual([
    ['a', 'b'],
    ['a'],
    ['b'],
    ['a', 'b', 'c'],
  ]);
});
