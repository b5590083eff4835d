import { expect, it } from 'vitest';
import { agentFindings, clusterFindings, hubFindings } from './findings.js';

const [NOW, DAY] = [Date.parse('2030-01-01T00:00:00Z'), 86_400_000];
const CERTIFICATES = { ca: NOW + 3000 * DAY, serving: NOW + 20 * DAY };
const PEER = { url: 'https://b', version: '1.2.0', renewedAt: NOW - 4000 };
const HUB = {
  version: '1.2.0',
  now: NOW,
  store: { readMs: 2 },
  hasLeader: true,
  peers: [PEER],
  certificates: CERTIFICATES,
  rotating: [],
};
const AGENT = { now: NOW, lacks: [], isNarrowed: false };
const timed = (answer, tookMs = 10) => ({ answer, askedAt: NOW - tookMs, answeredAt: NOW });
const told = (findings) =>
  [...findings].map(({ check, severity, problem, remedy }) => `${check} ${severity} ${problem} ${remedy}`);
const only = (pattern) => (pattern ? [expect.stringMatching(pattern)] : []);

it.each([
  [{}, undefined],
  [{ hasLeader: false }, /^hub error/],
  [{ store: { readMs: 2, error: 'disk full' } }, /^store error .*disk full/],
  [{ store: { readMs: 3000 } }, /^store warning .*3000 ms/],
  [{ rotating: ['key'] }, /^store warning .*rotate key/],
  [{ rotating: ['ca'] }, /^certificates warning .*rotate ca finish/],
  [{ version: '1.10.0', peers: [] }, /^versions note This plugin is 1.2.0/],
  [{ peers: [{ ...PEER, version: '1.1.0' }] }, /^versions warning .*https:\/\/b is 1.1.0/],
  [{ peers: [{ ...PEER, renewedAt: NOW + 300_000 }] }, /^clocks warning .*https:\/\/b is 5m ahead/],
  [{ now: NOW + 300_000, peers: [] }, /^clocks warning .*this machine is 5m behind/],
  [{ certificates: { ...CERTIFICATES, ca: NOW + 100 * DAY } }, /^certificates warning The CA ends in 100d/],
  [{ certificates: { ...CERTIFICATES, serving: NOW - 1 } }, /^certificates error The serving certificate has expired/],
])('of a hub with %j says %s', (change, pattern) => {
  expect(told(hubFindings(timed({ ...HUB, ...change }), '1.2.0'))).toEqual(only(pattern));
});

const unready = (reason) => ({ conditions: [{ type: 'Ready', status: 'False', reason, message: 'Why.' }] });

it.each([
  [{}, undefined],
  [unready('AgentOffline'), /^agents error c1 is not Ready: Why. Start its agent/],
  [unready('HubNotAccepted'), /^agents error .*umbra accept/],
  [{ agentVersion: '1.1.9' }, /^versions warning .*older/],
  [{ agentVersion: '1.10.0' }, /^versions warning .*Upgrade the hub/],
  [{ certificateExpiresAt: '2030-01-03T00:00:00Z' }, /^certificates warning .*ends in 2d/],
  [{ certificateExpiresAt: '2029-12-01T00:00:00Z' }, /^certificates error .*--join --cluster-id c1/],
  [{ missingAbilities: [{ name: 'Lease', reason: 'leases are forbidden' }] }, /^rights warning .*leases/],
])('of a cluster with %j says %s', (change, pattern) => {
  const status = { agentVersion: '1.2.0', conditions: [{ type: 'Ready', status: 'True' }], ...change };
  expect(told(clusterFindings({ metadata: { name: 'c1' }, spec: {}, status }, HUB))).toEqual(only(pattern));
});

it.each([
  [{}, 10, undefined],
  [{ lacks: ['watch nodes'] }, 10, /^rights error .*may not watch nodes/],
  [{ isNarrowed: true }, 10, /^rights note/],
  [{ now: NOW - 60_000 }, 10, /^clocks warning .*agent of c1 is \w+ behind/],
  [{ now: NOW - 60_000 }, 50_000, undefined],
])('of an agent that answers %j in %i ms says %s', (change, tookMs, pattern) => {
  expect(told(agentFindings('c1', timed({ ...AGENT, ...change }, tookMs), timed(HUB)))).toEqual(only(pattern));
});
