import { chromium, type Browser, type BrowserContextOptions, type Page } from 'playwright-core';
import { builtProgram, Daemon, temporaryFolder, until } from '../harness/index.js';
import { programsOnPath } from '../harness/run.js';

export function startBrowser(): Promise<Browser> {
  return chromium.launch({ executablePath: programsOnPath('chromium')[0] ?? 'chromium' });
}

/** A page in a profile of its own. `faults` gathers its uncaught errors, and whatever its security policy had to stop. */
export async function openPage(
  browser: Browser,
  options?: BrowserContextOptions,
): Promise<Page & { faults: string[] }> {
  // The hub's own authority is in no browser's store.
  const context = await browser.newContext({
    ignoreHTTPSErrors: true,
    viewport: { width: 1280, height: 800 },
    ...options,
  });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.stack ?? error.message));
  page.on(
    'console',
    (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  const navigate = page.goto.bind(page);
  // Chromium gives up on a page if a pod's network interface comes or goes at that moment.
  const goto: Page['goto'] = (...args) =>
    navigate(...args).catch((error: unknown) => {
      if (!String(error).includes('ERR_NETWORK_CHANGED')) throw error;
      return navigate(...args);
    });
  return Object.assign(page, { faults, goto });
}

export type LocalConsole = { link: string; origin: string; stop(): Promise<void> };

/** Runs `kubectl umbra console`. */
export async function startLocalConsole(
  kubeconfig: string,
  plugin = builtProgram('kubectl-umbra'),
): Promise<LocalConsole> {
  const { path: folder, remove } = temporaryFolder('console');
  const daemon = new Daemon({
    name: 'console',
    program: process.execPath,
    args: [plugin, 'console', '--no-open'],
    folder,
    env: { KUBECONFIG: kubeconfig },
  });
  await daemon.start();
  const link = await until('the link', () => /^http:\S+$/m.exec(daemon.logs())?.[0]);
  return { link, origin: new URL(link).origin, stop: () => daemon.kill().then(remove) };
}

export async function signIn(page: Page, url: string, token: string): Promise<void> {
  await page.goto(url);
  await page.getByLabel(/hub token/i).fill(token);
  await page.getByRole('button', { name: 'Sign in', exact: true }).click();
  await page.getByRole('button', { name: 'Sign out' }).waitFor();
}
