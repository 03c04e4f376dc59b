import type { Page } from 'playwright-core';
import { connect } from 'shoal';
import { expect, test } from 'vitest';
import { startGroup } from '../ha/fixture.ts';
import { closedAfterTest, readTexts, writeMap } from '../sdk/fixture.ts';
import { roundTrip, startSecure } from '../security/fixture.ts';
import { screenshot, sharedBrowser } from '../support/browser.ts';
import { askMaster } from '../support/master-client.ts';

const open = sharedBrowser();
const MARKUP = '<img src=x onerror=alert(1)>';

function shows(page: Page, text: string | RegExp): Promise<void> {
  return expect.poll(() => page.locator('main').innerText(), { timeout: 30_000 }).toMatch(text);
}

test("a job's page outlasts the job, and tells its owner what slowed it", async () => {
  const { cluster, secret, join } = await startSecure({ workers: 1, config: { 'rss.worker.timeout': '2s' } });
  const other = await join('bob', { name: 'of bob' });
  await roundTrip(other);
  await other.delete();
  const earlier = await join('alice', { name: MARKUP });
  await earlier.delete();
  const app = await join('alice', {
    name: 'nightly',
    origin: { engine: 'Spark 3.5.1', id: 'application_17' },
  });
  await roundTrip(app);
  const orders = await app.createShuffle({ name: 'orders', maps: 2, partitions: 4 });
  for (const map of [0, 1]) await writeMap(orders, map, [[map, 'a record']]);

  const page = await open(`${cluster.master.httpUrl}/#/applications`);
  await page.getByLabel('Token').fill(secret.token('alice'));
  await page.keyboard.press('Enter');
  await page.getByRole('link', { name: 'nightly' }).click();
  await shows(page, 'The figures show nothing that slowed it.');
  await cluster.workers[0]!.kill();
  await cluster.startWorker();
  await expect(readTexts(orders)).rejects.toMatchObject({ code: 'DATA_LOST' });
  for (const map of [0, 1]) await writeMap(orders, map, [[map, 'a record']]);
  await app.delete();

  await shows(page, /finished[^]*The output of 2 maps was lost, and running 2 again took [^]*2, 2 rerun/);
  await shows(page, /worker lost after[^]*every copy of some output/);
  expect(await page.getByRole('alert').count()).toBe(0);
  expect(await page.locator('.timeline .lane').count()).toBe(2);
  expect(await page.locator('.timeline .mark.error').count()).toBe(1);
  await screenshot(page, 'job');

  await page.getByRole('link', { name: 'History' }).click();
  await shows(page, MARKUP);
  expect(await page.locator('tbody a').allInnerTexts()).toEqual(['nightly', MARKUP]);
  await screenshot(page, 'history');
  await page.getByLabel('To', { exact: true }).fill('2020-01-01T00:00');
  await shows(page, 'No finished application matches.');
  await page.getByLabel('To', { exact: true }).fill('');
  await page.getByRole('searchbox').fill('application_17');
  await expect.poll(() => page.locator('tbody a').allInnerTexts()).toEqual(['nightly']);
  await page.getByRole('link', { name: 'nightly' }).click();
  await page.getByRole('button', { name: 'Dark' }).click();
  await page.setViewportSize({ width: 390, height: 1400 });
  await page.locator('.timeline').waitFor();
  await screenshot(page, 'job-on-a-phone');
  expect(await page.locator('main').evaluate((main: { scrollWidth: number }) => main.scrollWidth)).toBe(390);
});

test('the history, the events and the acts survive a failover', async () => {
  const group = await startGroup({ workers: 2 });
  const first = closedAfterTest(await connect({ master: group.address, name: 'before' }));
  await roundTrip(first);
  await first.delete();
  const app = closedAfterTest(await connect({ master: group.address, name: 'across' }));
  const shuffle = await app.createShuffle({ name: 'orders', maps: 2, partitions: 4 });
  await writeMap(shuffle, 0, [[0, 'a record']]);
  await askMaster(group, (master) => master.call('Exclude', { worker: group.workers[1]!.address }));

  const leader = await group.leader();
  const page = await open(`${group.masters.find((one) => one !== leader)!.httpUrl}/#/history`);
  await shows(page, /before\s[^]*finished/);
  await page.getByRole('link', { name: 'Events' }).click();
  await shows(page, /Exclude\s+\{/);
  // A crash loses what the leader has not stored yet, which is at most a moment's worth.
  await page.waitForTimeout(1500);
  const killedAt = Date.now();
  await leader.kill();
  await writeMap(shuffle, 1, [[1, 'a record']]);
  await app.delete();

  await shows(page, /another has taken over[^]*worker excluded[^]*Exclude\s+\{/);
  await page.getByRole('link', { name: 'History' }).click();
  await shows(page, /across\s[^]*before\s/);
  await page.getByRole('link', { name: 'across' }).click();
  await shows(page, /orders[^]*worker excluded[^]*another has taken over/);
  const { jobs } = await askMaster(group, (master) => master.call('ListHistory', {}));
  expect(jobs).toMatchObject([
    { name: 'across', shuffles: 1, figures: { masterChanges: 1 } },
    { name: 'before', figures: { records: 1 } },
  ]);
  expect(jobs[0]!.startedMs).toBeLessThan(killedAt);
});
