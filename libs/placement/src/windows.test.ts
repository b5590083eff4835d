import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { closedUntil, windowError } from './windows.js';

const HOUR = 3_600_000;
const opens = (window, time) => {
  const at = closedUntil([window], Date.parse(time));
  return at && new Date(at).toISOString();
};

it('is open for just the hours that the clock of its time zone says', () => {
  const zones = fc.constantFrom('UTC', 'Europe/Berlin', 'America/New_York', 'Asia/Kolkata', 'Australia/Sydney');
  const times = fc.integer({ min: Date.parse('2030-01-01'), max: Date.parse('2031-01-01') });
  fc.assert(
    fc.property(
      zones,
      fc.integer({ min: 5, max: 17 }),
      fc.integer({ min: 1, max: 6 }),
      times,
      (timeZone, from, hours, now) => {
        const window = { schedule: `0 ${from} * * *`, duration: `${hours}h`, timeZone };
        const hourAt = (time) => Number(new Date(time).toLocaleString('en-GB', { timeZone, hour: 'numeric' }));
        const opensAt = closedUntil([window], now);
        expect(opensAt === undefined).toBe(from <= hourAt(now) && hourAt(now) < from + hours);
        if (opensAt)
          expect([hourAt(opensAt), hourAt(opensAt - 1), opensAt - now < 25 * HOUR]).toEqual([from, from - 1, true]);
      },
    ),
    { seed: 5, numRuns: 200 },
  );
});

describe('at a change of the clocks', () => {
  const night = { schedule: '30 2 * * *', duration: '20m', timeZone: 'Europe/Berlin' };

  it('opens as they jump, where its time is left out', () => {
    expect(opens(night, '2030-03-31T00:00:00Z')).toBe('2030-03-31T01:00:00.000Z');
  });

  it('opens once, where its time comes twice', () => {
    const minutes = Array.from({ length: 240 }, (_, minute) => Date.parse('2030-10-26T23:00:00Z') + minute * 60_000);
    expect(minutes.filter((time) => closedUntil([night], time) === undefined)).toHaveLength(20);
  });
});

it('finds fault with any text, or accepts it, and never throws', () => {
  const fields = fc.array(fc.constantFrom('*', '0', '7', '61', '1-4', '*/0', 'MON', '', 'L', '?', '@daily'), {
    maxLength: 7,
  });
  fc.assert(
    fc.property(
      fc.oneof(
        fields.map((all) => all.join(' ')),
        fc.string(),
      ),
      (schedule) => {
        const window = { schedule, duration: '1h' };
        if (!windowError(window, 0)) expect(closedUntil([window], 0) ?? 0).toBeLessThan(Infinity);
      },
    ),
    { seed: 5, numRuns: 300 },
  );
});
