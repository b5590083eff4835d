import { getHeapStatistics, setFlagsFromString } from 'node:v8';

/** By default V8 lets the heap grow to four times what is live before it collects, and the cache makes that a lot. */
const GROWTH_PERCENT = { usual: 40, large: 25 };
const LARGE_BYTES = 256 * 1024 * 1024;
const LOOK_MS = 2000;

function limitGrowth(): void {
  const isLarge = getHeapStatistics().used_heap_size > LARGE_BYTES;
  setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT[isLarge ? 'large' : 'usual']}`);
}

// Imported first, so that these hold while the rest of the program loads.
limitGrowth();
// When the cores are busy, sharing a collection of the young generation means waiting for threads that cannot run.
setFlagsFromString('--no-parallel-scavenge');
// Nearly all that start-up allocates survives, which V8 would take as a reason to enlarge its young generation.
setFlagsFromString('--semi-space-growth-factor=1');

/** From here on the young generation grows when the load calls for it, and a large heap is allowed less garbage. */
export function endStartUp(): void {
  setFlagsFromString('--semi-space-growth-factor=2');
  setInterval(limitGrowth, LOOK_MS).unref();
}
