import { join } from 'node:path';
import { AxeBuilder } from '@axe-core/playwright';
import type { Locator, Page } from 'playwright-core';
import { expect } from 'vitest';

/** It would add an element, and run script, if it were ever taken for HTML. */
export const MARKUP = '<img src=x onerror=alert(1) class=injected>';

export const card = (page: Page, name: string): Locator => page.getByRole('region', { name, exact: true });
export const button = (within: Page | Locator, name: string): Locator =>
  within.getByRole('button', { name, exact: true });
export const link = (within: Page | Locator, name: string): Locator => within.getByRole('link', { name, exact: true });

/** Waits until its text, with all white space as single spaces, has each of these. */
export async function shows(locator: Locator, ...expected: (string | RegExp)[]): Promise<void> {
  const text = async (): Promise<string> => (await locator.allInnerTexts()).join(' ').replace(/\s+/g, ' ');
  for (const each of expected) await expect.poll(text).toMatch(each);
}

/** Presses a button, waits for its dialog to say these things, and confirms. */
export async function act(opener: Locator, verb: string, ...said: (string | RegExp)[]): Promise<void> {
  await opener.click();
  const dialog = opener.page().getByRole('dialog');
  await shows(dialog, ...said);
  await button(dialog, verb).click();
  await dialog.waitFor({ state: 'detached' });
}

/** Replaces all that is in the editor, as a paste does. */
export async function type(page: Page, text: string): Promise<void> {
  await page.getByRole('textbox', { name: 'YAML' }).press('Control+a');
  await page.keyboard.insertText(text);
}

const LOOKS = {
  light: { colorScheme: 'light', width: 1280, height: 800 },
  dark: { colorScheme: 'dark', width: 1280, height: 800 },
  phone: { colorScheme: 'light', width: 360, height: 740 },
} as const;

/**
 * Holds the page as it is now to axe, in both themes, and to a phone's width.
 * With UMBRA_E2E_SCREENSHOTS, it also saves each look in that folder.
 */
export async function inspect(page: Page, name: string): Promise<void> {
  const folder = process.env.UMBRA_E2E_SCREENSHOTS;
  for (const [look, { colorScheme, ...size }] of Object.entries(LOOKS)) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    if (folder)
      await page.screenshot({
        path: join(folder, `${name}-${look}.png`),
        fullPage: !(await page.getByRole('dialog').isVisible()),
      });
    expect
      .soft(await page.evaluate('document.documentElement.scrollWidth'), `${name}, ${look}`)
      .toBeLessThanOrEqual(size.width);
    if (look === 'phone') continue;
    const axe = new AxeBuilder({ page }).setLegacyMode();
    const { violations } = await (look === 'dark' ? axe.withRules('color-contrast') : axe).analyze();
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
    expect
      .soft(
        serious.flatMap(({ id, nodes }) =>
          nodes.map(({ html, failureSummary }) => `${id}: ${html}: ${failureSummary}`),
        ),
        `${name}, ${look}`,
      )
      .toEqual([]);
  }
  await page.setViewportSize({ width: LOOKS.light.width, height: LOOKS.light.height });
  expect(await page.locator('.injected').count()).toBe(0);
}
