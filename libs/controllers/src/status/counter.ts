import type { RateLimiter, TimeSlicer } from '@umbra/runtime';
import type { Logger } from 'pino';
import type { Term } from '../term.js';
import { ObjectCounter } from './object-counter.js';
import type { Results } from './results.js';
import { SourceCounter } from './source-counter.js';
import type { StatusMarks, StatusMarksOptions } from './status-marks.js';
import { workOff } from './work-off.js';

export type CounterOptions = StatusMarksOptions & { slicer: TimeSlicer; reportWrites: RateLimiter; log: Logger };
export type CounterParts = CounterOptions & { marks: StatusMarks; results: Results; term: Term };

/** Says whether any write failed. What did is marked again. */
export type Pass = () => Promise<boolean>;

/** Each pass counts the marked objects in the clusters that are marked for them, and after them the marked sources. */
export function counter(parts: CounterParts): Pass {
  const { marks, slicer } = parts;
  const sources = new SourceCounter(parts);
  const objects = new ObjectCounter(parts, (sourceId) => sources.progressOf(sourceId));
  return () => {
    marks.unsettled.clear();
    return workOff(parts, marks.keys.names(), {
      object: (key) => objects.update(key),
      source: (sourceId) => slicer.run(() => sources.update(sourceId)),
    });
  };
}
