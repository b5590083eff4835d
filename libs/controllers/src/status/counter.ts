import type { RateLimiter, TimeSlicer } from '@umbra/runtime';
import type { Term } from '../election.js';
import { ObjectCounter } from './object-counter.js';
import type { Results } from './results.js';
import { SourceCounter } from './source-counter.js';
import type { StatusMarks, StatusMarksOptions } from './status-marks.js';

export type CounterOptions = StatusMarksOptions & { slicer: TimeSlicer; reportWrites: RateLimiter };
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
    return marks.workOff(marks.keys.names(), {
      object: (key) => objects.update(key),
      source: (sourceId) => slicer.run(() => sources.update(sourceId)),
    });
  };
}
