import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { hiddenSkew, HOT_KEY, REPORTING } from '../operating/skew-fixture.ts';
import { writeMap } from '../sdk/fixture.ts';
import { startSecure } from '../security/fixture.ts';
import { screenshot, sharedBrowser } from '../support/browser.ts';

const open = sharedBrowser();

const shown = (page: Page) => expect.poll(() => page.locator('main').innerText());
const firstCells = (page: Page, name: string) =>
  expect.poll(() => page.getByRole('table', { name }).locator('td:first-child').allInnerTexts());

test('an owner sees hot partitions, their maps and their keys, and an admin all but the keys', async () => {
  const { cluster, secret, join } = await startSecure();
  const app = await join('alice', { config: REPORTING });
  const visit = async (id: string, token: string): Promise<Page> => {
    const page = await open(`${cluster.master.httpUrl}/#/shuffles/${id}`);
    await page.getByLabel('Token').fill(token);
    await page.keyboard.press('Enter');
    return page;
  };
  const { id } = (await hiddenSkew(app)).handle;
  const page = await visit(id, secret.token('alice'));
  await shown(page).toMatch(
    /Skewed\. Partition 5 has 18,600 records, 18\.6 times the median[^]*2 \(80%\), 0 \(7%\)/,
  );
  await firstCells(page, 'hotspots').toEqual(['5', '1']);
  await firstCells(page, 'keys').toContain(HOT_KEY);
  expect(await page.locator('main img').count()).toBe(0);
  expect(await page.locator('rect.hot').count()).toBe(2);
  await page.setViewportSize({ width: 1280, height: 1300 });
  await screenshot(page, 'skew');

  await page.getByRole('button', { name: /^Stored bytes 1\.3/ }).click();
  await expect.poll(() => page.locator('rect.hot').count()).toBe(0);
  await page.getByRole('table', { name: 'hotspots' }).getByRole('button', { name: 'Raw bytes' }).click();
  await firstCells(page, 'hotspots').toEqual(['1', '5']);
  await page.getByText('All partitions').click();
  await firstCells(page, 'partitions').toEqual(['5', '1', '0', '2', '3', '4', '6', '7']);
  await page.getByLabel('Search partitions').fill('6');
  await firstCells(page, 'partitions').toEqual(['6']);
  await page.emulateMedia({ colorScheme: 'dark' });
  await page.setViewportSize({ width: 390, height: 1900 });
  await screenshot(page, 'skew-phone');

  const admin = await visit(id, secret.token('root', { admin: true }));
  await shown(admin).toMatch(/2 \(80%\)[^]*only the shuffle's owner sees them/);
  await shown(admin).not.toContain(HOT_KEY);

  const lopsided = await app.createShuffle({ maps: 1, partitions: 16 });
  await writeMap(
    lopsided,
    0,
    Array.from({ length: 20_000 }, () => [9, 'a record'] as const),
  );
  await page.goto(`${cluster.master.httpUrl}/#/shuffles/${lopsided.handle.id}`);
  await shown(page).toMatch(
    /Skewed\. Partition 9 has 20,000 records, which is all the data\. 15 of 16 have nothing/,
  );
});
