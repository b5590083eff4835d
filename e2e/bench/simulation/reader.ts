// A process that reads from the hub at a steady rate, so that the simulated agents' work is no part of its timings.
// Each message from its parent is answered with the timings since the last one.
import { readFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { Client, ConnectionError } from '@umbra/client';

const INTERVAL_MS = 20;
const TEMPLATES = '/apis/apps/v1/namespaces/fleet/deployments';
const LIST_EVERY = 10;
/** The wait for a free one is part of a read's time. */
const CONNECTIONS = 4;

const [server = '', caFile = '', token] = process.argv.slice(2);
const agent = new Agent({ keepAlive: true, maxSockets: CONNECTIONS, noDelay: true });
const client = Client.fromServer({ server, ca: readFileSync(caFile), token, agent });
const timings: number[] = [];
let reads = 0;
let timer: NodeJS.Timeout | undefined;

/** A read does not wait for the one before it, so a pause of the hub counts against every read that it delays. */
async function read(): Promise<void> {
  const started = performance.now();
  try {
    await client.text({ path: ++reads % LIST_EVERY === 0 ? `${TEMPLATES}?limit=20` : `${TEMPLATES}/app-0` });
    timings.push(performance.now() - started);
  } catch (error) {
    const isDown = error instanceof ConnectionError && (error.cause as NodeJS.ErrnoException).code === 'ECONNREFUSED';
    if (!isDown) timings.push(Infinity);
  }
}

process.on('disconnect', () => process.exit());
process.on('message', (command) => {
  clearInterval(timer);
  if (command === 'start') timer = setInterval(() => void read(), INTERVAL_MS);
  process.send?.(timings.splice(0));
});
