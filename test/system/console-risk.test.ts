import type { Locator, Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { skewedShuffle } from '../operating/fixture.ts';
import { expectFailure, readRecords, writeMap } from '../sdk/fixture.ts';
import { startSecure, type SecureCluster } from '../security/fixture.ts';
import { screenshot, sharedBrowser } from '../support/browser.ts';
import { freeze } from '../support/cluster.ts';
import { freePort } from '../support/ports.ts';

const open = sharedBrowser();

function shows(where: Page | Locator, text: string | RegExp): Promise<void> {
  return expect.poll(() => ('goto' in where ? where.locator('main') : where).innerText()).toMatch(text);
}

async function asAdmin({
  cluster,
  secret,
}: SecureCluster): Promise<[Page, (path: string) => Promise<unknown>]> {
  const page = await open(cluster.master.httpUrl);
  await page.getByLabel('Token').fill(secret.token('root', { admin: true }));
  await page.keyboard.press('Enter');
  await shows(page, 'Active workers');
  return [page, (path) => page.goto(`${cluster.master.httpUrl}/#/${path}`)];
}

const button = (where: Page | Locator, name: string): Promise<void> =>
  where.getByRole('button', { name }).click();

async function act(page: Page, name: string): Promise<void> {
  await button(page, name);
  await button(page.getByRole('dialog'), name);
}

test('a shuffle goes from safe to lost and back, and its dead workers are forgotten', async () => {
  const secure = await startSecure({ config: { 'rss.worker.timeout': '5s' } });
  const { cluster, command } = secure;
  const [first, second] = cluster.workers.map(({ address }) => address);
  const shuffle = await skewedShuffle(await secure.join('alice'));
  await shuffle.sync();
  const [page, go] = await asAdmin(secure);
  await shows(page, 'Shuffles: 1 safe.');
  await go(`shuffles/${shuffle.handle.id}`);
  await page.getByLabel('Search locations').fill('63');
  await shows(page.locator('table[aria-label=locations] tbody'), /^\d+ to 63\b(?![^]* to )/);

  await cluster.workers[0]!.kill();
  await shows(page, /Down to one copy: 0 of \d+ locations repaired \(.+\)/);
  await screenshot(page, 'risk-one-copy');
  await cluster.workers[1]!.kill();
  await shows(page, new RegExp(`Unreadable until workers (${first}, ${second}|${second}, ${first}) return`));
  await shows(page, /Lost: maps 0, 1, 2 must run again, unless workers .* return first/);
  expect(await page.locator('main').innerText()).not.toMatch(/written|two copies/);
  await screenshot(page, 'risk-lost');
  await go('overview');
  await shows(page.locator('.risk.bad'), 'Shuffles: 1 lost.');
  await screenshot(page, 'risk-overview');
  expect((await command(['show', 'shuffle', shuffle.handle.id])).stdout).toContain('is lost: maps 0, 1, 2');
  expect((await command(['overview'], secure.secret.token('bob'))).stdout).not.toMatch(/Shuffles?:? /);
  await go(`workers/${first}`);
  await act(page, 'Forget');
  await shows(page.getByRole('dialog'), 'holds the only copy of some data');
  await button(page, 'Cancel');

  await Promise.all([cluster.startWorker(1), cluster.startWorker(2)]);
  await shows(page, 'No data depends on it any more');
  await go('overview');
  await shows(page, /Shuffles: 1 safe\.\s+Nothing is unhealthy/);
  expect(await readRecords(shuffle, 0, { maps: { from: 0, to: 3 } })).toHaveLength(3);
  await go(`workers/${first}`);
  await act(page, 'Forget');
  await shows(page, 'It is forgotten');
  expect((await command(['list', 'workers'])).stdout).not.toContain(first);
});

test('a decommission shows what is left and what blocks it, and ends in success', async () => {
  const secure = await startSecure();
  const { cluster, command } = secure;
  const leaver = cluster.workers[0]!;
  await skewedShuffle(await secure.join('alice'));
  const [page, go] = await asAdmin(secure);
  await go('workers');
  await page.getByLabel('Search workers').fill(leaver.address);
  await expect.poll(() => page.locator('tbody tr').count()).toBe(1);
  await page.getByRole('link', { name: leaver.address }).click();
  await act(page, 'Decommission');
  await shows(page, /Copies left to move: \d+\. Blocked: its data would be left with one copy/);
  await leaver.kill();
  await shows(page, /Copies left to move: \d+\. Blocked: the worker is unreachable/);
  await screenshot(page, 'risk-decommission');
  expect((await command(['status'])).stdout).toMatch(
    /is leaving\. Copies left: \d+ \(the worker is unreachable/,
  );
  await page.goBack();
  await shows(page, /unreachable\s+Leaving, copies left: \d+, blocked/);
  expect(await page.getByLabel('Search workers').inputValue()).toBe(leaver.address);
  await page.goForward();
  await Promise.all([cluster.startWorker(0), cluster.startWorker(2)]);
  await shows(page, 'It is decommissioned');
  expect(await page.locator('.notice.bad').count()).toBe(0);
});

test.each(['1s', '60s'])('a frozen master shows as stale with updates every %s', async (interval) => {
  const config = {
    'rss.http.live.interval': interval,
    'rss.master.prometheus.metric.port': await freePort(),
  };
  const secure = await startSecure({ workers: 1, config });
  const [page, go] = await asAdmin(secure);
  await go('settings');
  await shows(page, /rss\.worker\.timeout\s+\w.+\s+120s\s+ms, s, min, h or d\s+2min/);
  await screenshot(page, 'risk-settings');
  const thaw = freeze(secure.cluster.master);
  await shows(page, 'These figures are stale');
  await go('overview');
  await shows(page, /These figures are stale[^]*Overview/);
  await screenshot(page, 'risk-stale');
  thaw();
  await expect.poll(() => page.locator('.stale').count()).toBe(0);
  if (interval === '1s') await shows(page, 'No data in the gaps');
  await screenshot(page, 'risk-gap');
});

test("a quota from the form holds for a name, and long names fit a phone's width", async () => {
  const secure = await startSecure();
  const [page, go] = await asAdmin(secure);
  const name = 'nightly'.repeat(28);
  await go('quotas');
  await button(page, 'Set a quota');
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('User').fill('alice');
  await dialog.getByLabel('id or name').fill(name);
  await dialog.getByLabel('Shuffles').fill('1');
  await dialog.getByLabel('Largest partition').fill('lots');
  await button(dialog, 'Set');
  await shows(dialog, 'Largest partition cannot be “lots”');
  await screenshot(page, 'risk-quota-form');
  await dialog.getByLabel('Largest partition').fill('4 MiB');
  await button(dialog, 'Set');
  await shows(page, 'None is running');

  const [app, namesake] = [await secure.join('alice', { name }), await secure.join('alice', { name })];
  const shuffle = await skewedShuffle(app, name);
  await expectFailure(() => app.createShuffle({ partitions: 1 }), 'LIMIT_EXCEEDED');
  await writeMap(await namesake.createShuffle({ maps: 1, partitions: 1 }), 0, [[0, 'a record']]);
  await shows(page, /Each of this name: 2 running[^]*?1 of 1[^]*?2\.3 MiB of 4 MiB/);
  await screenshot(page, 'risk-quotas');
  await page.getByRole('row', { name: app.id }).getByRole('link').click();
  await shows(page, /Largest partition\s+2\.3 MiB of 4 MiB/);
  await button(page, 'Change the quota');
  await dialog.getByLabel('Shuffles').fill('2');
  await button(dialog, 'Change');
  await shows(page, /Shuffles\s+1 of 2/);
  await app.createShuffle({ partitions: 1 });
  await expectFailure(() => namesake.createShuffle({ partitions: 1 }), 'LIMIT_EXCEEDED');

  await page.setViewportSize({ width: 390, height: 800 });
  await page.emulateMedia({ colorScheme: 'dark' });
  const pages = [new URL(page.url()).hash.slice(2), `shuffles/${shuffle.handle.id}`, 'shuffles', 'quotas'];
  for (const [index, path] of [...pages, 'applications', 'workers', 'settings'].entries()) {
    await go(path);
    await page.locator('tbody tr').first().waitFor();
    await screenshot(page, `risk-phone-${index}`);
    expect(await page.evaluate('document.documentElement.scrollWidth'), path).toBe(390);
  }
});
