import { setFlagsFromString } from 'node:v8';

// Imported first, so that these hold while the rest of the program loads. An agent runs in every cluster, mostly
// waits for its API server, and keeps little of what it reads, so it trades some speed for a small heap.
setFlagsFromString('--heap-growing-percent=40');
setFlagsFromString('--semi-space-growth-factor=1');
