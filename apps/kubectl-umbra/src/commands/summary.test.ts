import { LABEL, type Cluster, type Subscription } from '@umbra/api';
import { CLUSTERS, DELIVERIES, SUBSCRIPTIONS, summarize } from '@umbra/overview';
import { expect, it } from 'vitest';
import { describeSummary } from './summary.js';

it('fits a large fleet on one screen, with its troubles first and harmless', () => {
  const status = (index: number) => ({
    conditions: [{ type: 'Ready', status: index === 150 ? 'False' : 'True', message: '\x1b]0;title\x07' } as const],
  });
  const indices = [...Array(200).keys()];
  const clusters = indices.map((i): Cluster => ({
    ...CLUSTERS,
    metadata: { name: `c${i}` },
    spec: {},
    status: status(i),
  }));
  const spec = { subscribers: [], feeds: [] };
  const subscriptions = indices.map((i): Subscription => ({
    ...SUBSCRIPTIONS,
    metadata: { namespace: 'n', name: `s${i}` },
    spec,
    status: status(i),
  }));

  const lines = describeSummary(summarize(clusters, subscriptions));

  expect(lines.length).toBeLessThan(24);
  expect(lines[0]).toBe('Clusters: 199 of 200 ready');
  expect(lines[2]).toMatch(/^ {2}c150 +NO .*\\u001b]0;title/);
});

const shop = (status: Subscription['status']): Subscription => ({
  ...SUBSCRIPTIONS,
  metadata: { namespace: 'n', name: 'shop', uid: 'u1' },
  spec: { subscribers: [], feeds: [] },
  status,
});
const notReady = (reason: string, message: string) => [{ type: 'Ready', status: 'False', reason, message } as const];

it.each([
  ['AwaitingApproval', 'Removal from c2 waits for `kubectl umbra approve`.'],
  ['ClusterNotReady', 'Waiting for c1.'],
])('says once that a removal waits for approval, when Ready has the reason %s', (reason, message) => {
  const waiting = shop({ pendingRemoval: { clusters: ['c2'], approval: 'a' }, conditions: notReady(reason, message) });
  const text = describeSummary(summarize([], [waiting])).join('\n');
  expect(text.match(/kubectl umbra approve/g)).toHaveLength(1);
});

it("groups a Subscription's clusters by how far they have got", () => {
  const delivery = (cluster: string, revision: number, currentRevision: number, owner = 'u1') => ({
    ...DELIVERIES,
    metadata: { name: cluster, labels: { [LABEL.subscription]: owner } },
    spec: { subscription: 'shop', cluster },
    status: { revision, currentRevision },
  });
  const shown = (...deliveries: ReturnType<typeof delivery>[]) =>
    describeSummary(summarize([], [shop({})], deliveries)).at(-1);

  expect(shown(delivery('c1', 3, 3), delivery('c2', 3, 3), delivery('c2', 9, 9, 'other'))).toMatch(/0\/0 +3 +no/);
  expect(shown(delivery('c3', 2, 2), delivery('c2', 2, 2), delivery('c1', 3, 2))).toContain('2->3 (c1), 2 (c2, c3)');
});
