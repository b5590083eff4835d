import type { Cluster, Subscription } from '@umbra/api';
import { expect, it } from 'vitest';
import { CLUSTERS, SUBSCRIPTIONS } from '../hub.js';
import { describeSummary, summarize } from './summary.js';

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
