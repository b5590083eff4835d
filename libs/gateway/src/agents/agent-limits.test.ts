import { newLeaderGraceMs } from '@umbra/controllers';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { agentLimits } from './agent-limits.js';

it('gives each agent of a small fleet the most', () => {
  expect(agentLimits(0)).toEqual({ reportBytes: 128 * 1024, reconnectMs: 30 });
  expect(agentLimits(16)).toEqual({ reportBytes: 128 * 1024, reconnectMs: 480 });
});

it('keeps the reports of up to 4,096 agents within 8 MiB, and brings any fleet back before its clusters are marked offline', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 20_000 }), (agents) => {
      const { reportBytes, reconnectMs } = agentLimits(agents);
      expect(reportBytes * Math.min(agents, 4096)).toBeLessThanOrEqual(8 * 1024 * 1024);
      expect(reconnectMs).toBeGreaterThanOrEqual(Math.min(18_000, agents * 30));
      expect(reconnectMs).toBeGreaterThanOrEqual(agents * 2.5);
      expect(reconnectMs).toBeLessThanOrEqual(0.6 * newLeaderGraceMs(agents));
    }),
    { seed: 1 },
  );
});
