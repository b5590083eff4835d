import type { RolloutWindow } from '@umbra/api';
import { Cron } from 'croner';
import { LRUCache } from 'lru-cache';

const schedules = new LRUCache<string, Cron>({ max: 1000 });

function durationOf({ duration }: RolloutWindow): number {
  const [, hours = 0, minutes = 0, seconds = 0] =
    /^(?:(\d{1,4})h)?(?:(\d{1,5})m)?(?:(\d{1,6})s)?$/.exec(duration) ?? [];
  return ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
}

/** When a window first opens after a time. Throws if its schedule or its time zone cannot be read. */
function opensAfter({ schedule, timeZone = 'UTC' }: RolloutWindow, time: number): number {
  const key = `${timeZone} ${schedule}`;
  const cron = schedules.get(key) ?? new Cron(schedule, { timezone: timeZone, mode: '5-part' });
  schedules.set(key, cron);
  return cron.nextRun(new Date(time))?.getTime() ?? Infinity;
}

/** The field of a window that is wrong, and why. */
export function windowError(window: RolloutWindow, now: number): [keyof RolloutWindow, string] | undefined {
  if (durationOf(window) < 60_000) return ['duration', 'must be a minute or more, such as 45m, 6h or 1h30m'];
  try {
    opensAfter({ ...window, schedule: '0 0 * * *' }, now);
  } catch {
    return ['timeZone', 'must be an IANA time zone, such as Europe/Berlin'];
  }
  const form = 'must be five cron fields: minute, hour, day of the month, month and day of the week';
  // The library would take a date for a schedule too.
  if (window.schedule.includes(':')) return ['schedule', form];
  try {
    return opensAfter(window, now) === Infinity ? ['schedule', 'never comes'] : undefined;
  } catch {
    return ['schedule', form];
  }
}

/** When the first of some windows opens, or nothing if one is open now or there are none. */
export function closedUntil(windows: readonly RolloutWindow[] = [], now: number): number | undefined {
  const opensAt = Math.min(...windows.map((window) => opensAfter(window, now - durationOf(window))));
  return windows.length === 0 || opensAt <= now ? undefined : opensAt;
}
