import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

// Imported first, so that these hold while the rest of the program loads. An agent runs in every cluster, mostly
// waits for its API server, and keeps little of what it reads, so it trades some speed for a small heap.
setFlagsFromString('--heap-growing-percent=40');
// Its young generation is too small to be worth waking other threads for.
setFlagsFromString('--no-parallel-scavenge');

/** With less, collecting takes a third of a burst's time. V8 would go on to 32 MiB, and takes no limit once started. */
const YOUNG_BYTES = 8 * 1024 * 1024;

new PerformanceObserver(() => {
  const { space_size: bytes = 0 } = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space') ?? {};
  setFlagsFromString(`--semi-space-growth-factor=${bytes >= YOUNG_BYTES ? 1 : 2}`);
}).observe({ entryTypes: ['gc'] });
