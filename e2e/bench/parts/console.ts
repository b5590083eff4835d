import { CLUSTERS } from '@umbra/overview';
import type { Page } from 'playwright-core';
import { openPage, signIn, startBrowser } from '../../console/browser.js';
import {
  applyAll,
  freePort,
  logIn,
  namespace,
  reaches,
  subscription,
  until,
  type Teardown,
} from '../../harness/index.js';
import { rounded, type Figure } from '../figure.js';
import { startSimulatedFleet } from '../simulation/fleet.js';
import { simulatedTemplate } from '../simulation/running.js';
import { median, percentile, repeat, timed } from '../timing.js';
import { calm } from './fleet-measures.js';

const SIZE = 5000;
const LOADS = 5;
const PATIENCE = { timeoutMs: 300_000, intervalMs: 100 };

const inEnv = (env: string): { name: string; clusterSelector: { matchLabels: { env: string } } } => ({
  name: env,
  clusterSelector: { matchLabels: { env } },
});
const envOf = (index: number): string => (index % 100 === 0 ? 'dev' : index % 10 === 0 ? 'staging' : 'prod');
const app = subscription('fleet/app', [simulatedTemplate(0)], {
  rollout: { waves: ['dev', 'staging', 'prod'].map(inEnv) },
});

/** From asking for the page, with an empty cache, until a frame has the tiles and the table of all clusters. */
async function load(page: Page, url: string): Promise<{ ms: number; bytes: number }> {
  await page.goto('about:blank');
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Network.clearBrowserCache');
  await page.goto(url, { waitUntil: 'commit' });
  const ms = await page.evaluate<number>(`new Promise((resolve, reject) => {
    const look = () => {
      if (document.querySelector('.matrix')?.textContent.includes('${rounded(SIZE * 0.9)} healthy')) setTimeout(() => resolve(performance.now()));
      else if (performance.now() > 60000) reject(new Error('Fleet was not drawn'));
      else requestAnimationFrame(look);
    };
    requestAnimationFrame(look);
  })`);
  const sizes = await page.evaluate<number[]>(
    "performance.getEntries().filter((entry) => entry.entryType === 'navigation' || entry.name.includes('/console/assets/')).map((entry) => entry.encodedBodySize)",
  );
  return { ms, bytes: sizes.reduce((sum, size) => sum + size, 0) };
}

/** The times from a key in the filter until the next frame, while `work` runs. */
async function typingDuring(page: Page, work: Promise<unknown>): Promise<number[]> {
  await page.evaluate(`
    window.delays = [];
    addEventListener('keydown', ({ timeStamp }) => requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - timeStamp))));`);
  const progress = { isOver: false };
  const ended = work.finally(() => (progress.isOver = true));
  await page.getByLabel('Filter').focus();
  while (!progress.isOver)
    for (const key of ['c', '1', 'Backspace', 'Backspace']) await page.keyboard.press(key, { delay: 150 });
  await ended;
  return page.evaluate<number[]>('delays');
}

/** The console that the hub serves, in Chromium, over a fleet of simulated agents. */
export async function* webConsole(teardown: Teardown): AsyncGenerator<Figure> {
  const address = `127.0.0.1:${await freePort()}`;
  const fleet = await startSimulatedFleet(teardown, undefined, { UMBRA_CONSOLE_LISTEN: address });
  const { hub, tally } = fleet;
  await fleet.join(SIZE);
  await until('every agent to connect', () => tally.current === SIZE, PATIENCE);
  await repeat(SIZE, (index) =>
    hub.client.patch({ ...CLUSTERS, name: `c${index}` }, { metadata: { labels: { env: envOf(index) } } }),
  );
  await applyAll(hub, namespace('fleet'), simulatedTemplate(0), app);
  await reaches(hub, app, 'Ready');
  await calm(fleet);

  const browser = await startBrowser();
  teardown.add(() => browser.close());
  const page = await openPage(browser);
  await signIn(page, `https://${address}`, (await logIn(hub, 'root', ['system:masters'])).token);
  const loads = [];
  while (loads.length < LOADS) loads.push(await load(page, `https://${address}`));
  const times = loads.map(({ ms }) => ms);
  yield {
    work: 'The first load, compressed',
    measured: Math.max(...loads.map(({ bytes }) => bytes)) / 1000,
    unit: 'KB',
    required: 300,
  };
  yield {
    work: `Fleet is drawn for ${rounded(SIZE)} clusters, median of ${LOADS}`,
    measured: median(times),
    unit: 'ms',
    required: 2000,
    detail: `slowest ${rounded(Math.max(...times))} ms`,
  };

  const rollout = timed(async () => {
    const expected = tally.orders + SIZE;
    await applyAll(hub, simulatedTemplate(0, 1));
    await until('every order', () => tally.orders >= expected, PATIENCE);
    await reaches(hub, app, 'Ready');
    await page.locator('.matrix').getByText('Ready', { exact: true }).waitFor();
    await calm(fleet);
  });
  const delays = await typingDuring(page, rollout);
  yield {
    work: 'A key is drawn during a rollout to all, 95th percentile',
    measured: percentile(delays, 0.95),
    unit: 'ms',
    required: 200,
    detail: `${delays.length} keys in ${rounded((await rollout) / 1000)} s; median ${rounded(median(delays))} ms, slowest ${rounded(Math.max(...delays))} ms`,
  };
  if (page.faults[0]) throw new Error(page.faults[0]);
}
