import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { Connection } from './connection.js';
import { CHANNEL } from './schema.js';

const RECONNECT_MS = 500;

async function listenUntilLost(config: pg.ClientConfig, onNews: () => void, signal: AbortSignal): Promise<void> {
  const client = new pg.Client(config);
  // A polite goodbye would wait for a server that may never answer.
  const hangUp = (): void => void client.connection.stream.destroy();
  signal.addEventListener('abort', hangUp);
  await new Promise((resolve) => {
    client
      .on('error', resolve)
      .on('end', () => resolve(undefined))
      .on('notification', onNews);
    client
      .connect()
      .then(() => client.query(`LISTEN ${CHANNEL}`))
      .then(onNews, resolve);
  });
  signal.removeEventListener('abort', hangUp);
  hangUp();
}

/** Calls `onNews` after each commit by any replica, and whenever some may have been missed. It is only a hint. */
export async function listen(connection: Connection, onNews: () => void, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const config = await connection.config();
    if (config && !signal.aborted) await listenUntilLost(config, onNews, signal);
    await sleep(RECONNECT_MS, undefined, { signal }).catch(() => undefined);
  }
}
