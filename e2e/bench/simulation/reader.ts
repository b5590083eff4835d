// A process that reads from the hub at a steady rate, so that the simulated agents' work is no part of its timings.
// Each message from its parent is answered with the timings since the last one.
import { readFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { Client, ConnectionError } from '@umbra/client';
import { messageOf } from '@umbra/kube';

/** In milliseconds. */
export type Timings = { reads: number[]; probes: number[] };

const INTERVAL_MS = 20;
const TEMPLATES = '/apis/apps/v1/namespaces/fleet/deployments';
const LIST_EVERY = 10;
/** The wait for a free one is part of a read's time. */
const CONNECTIONS = 4;
const PROBE_INTERVAL_MS = 500;

const [server = '', caFile = '', token] = process.argv.slice(2);
const agent = new Agent({ keepAlive: true, maxSockets: CONNECTIONS, noDelay: true });
const client = Client.fromServer({ server, ca: readFileSync(caFile), token, agent });
/** As a kubelet does, it makes a new connection for each probe. */
const prober = Client.fromServer({ server, ca: readFileSync(caFile), agent: new Agent({ keepAlive: false }) });
const timings: Timings = { reads: [], probes: [] };
let reads = 0;
let timer: NodeJS.Timeout | undefined;
let probeTimer: NodeJS.Timeout | undefined;

/** A request does not wait for the one before it, so a pause of the hub counts against every one that it delays. */
async function time(request: Promise<unknown>, into: number[]): Promise<void> {
  const started = performance.now();
  try {
    await request;
    into.push(performance.now() - started);
  } catch (error) {
    const isDown = error instanceof ConnectionError && (error.cause as NodeJS.ErrnoException).code === 'ECONNREFUSED';
    if (isDown) return;
    console.error(`a request of the reader failed: ${messageOf(error)}`);
    into.push(Infinity);
  }
}

function read(): void {
  const path = ++reads % LIST_EVERY === 0 ? `${TEMPLATES}?limit=20` : `${TEMPLATES}/app-0`;
  void time(client.text({ path }), timings.reads);
}

process.on('disconnect', () => process.exit());
process.on('message', (command) => {
  clearInterval(timer);
  clearInterval(probeTimer);
  if (command !== 'stop') timer = setInterval(read, INTERVAL_MS);
  if (command === 'probe too')
    probeTimer = setInterval(() => void time(prober.text({ path: '/readyz' }), timings.probes), PROBE_INTERVAL_MS);
  process.send?.({ reads: timings.reads.splice(0), probes: timings.probes.splice(0) });
});
