import { setFlagsFromString } from 'node:v8';

// Imported first, so that these hold while the rest of the program loads.

// By default V8 lets the heap grow to four times what is live before it collects, and the cache makes that a lot.
setFlagsFromString('--heap-growing-percent=30');
// When the cores are busy, sharing a collection of the young generation means waiting for threads that cannot run.
setFlagsFromString('--no-parallel-scavenge');
// Nearly all that start-up allocates survives, which V8 would take as a reason to enlarge its young generation.
setFlagsFromString('--semi-space-growth-factor=1');

/** From here on the young generation grows when the load calls for it. */
export function endStartUp(): void {
  setFlagsFromString('--semi-space-growth-factor=2');
}
