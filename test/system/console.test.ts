import type { Locator, Page } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { simulateWorkers } from '#bench/rig/simulated-workers';
import { HOT, skewedShuffle, underLoad } from '../operating/fixture.ts';
import { expectFailure } from '../sdk/fixture.ts';
import { startSecure } from '../security/fixture.ts';
import { screenshot, sharedBrowser } from '../support/browser.ts';
import { freeze, startCluster } from '../support/cluster.ts';
import { masterClient } from '../support/master-client.ts';
import { freePort } from '../support/ports.ts';

const open = sharedBrowser();
const MARKUP = '<img src=x onerror=alert(1)>';

function shows(where: Page | Locator, text: string | RegExp): Promise<void> {
  return expect.poll(() => ('goto' in where ? where.locator('main') : where).innerText()).toMatch(text);
}

async function signIn(page: Page, token: string): Promise<void> {
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
}

/** With the keyboard alone. */
async function press(page: Page, target: Locator): Promise<void> {
  await target.waitFor();
  for (let tabs = 0; (await target.and(page.locator(':focus')).count()) === 0; tabs++) {
    expect(tabs, 'presses of Tab').toBeLessThan(60);
    await page.keyboard.press('Tab');
  }
  await page.keyboard.press('Enter');
}

const link = (page: Page, name: string): Locator => page.getByRole('link', { name, exact: true }).first();
const confirm = (page: Page, name: string): Promise<void> =>
  press(page, page.getByRole('dialog').getByRole('button', { name }));

test('an operator finds a skewed shuffle and acts on a cluster under load, by keyboard', async () => {
  const { cluster, secret, join, command } = await startSecure({ workers: 3 });
  const page = await open(cluster.master.httpUrl);
  await signIn(page, 'not.a.token');
  await shows(page, 'The token is damaged');
  await screenshot(page, 'sign-in');
  await signIn(page, secret.token('root', { admin: true }));
  await shows(page, 'Nothing is unhealthy');
  await press(page, link(page, 'Applications'));
  await shows(page, 'No application is running');

  const etl = await join('alice', { id: 'etl', name: 'nightly-etl' });
  const skewed = await skewedShuffle(etl);
  const hostile = await join('bob', { name: MARKUP });
  await command(['quota', '--user', 'alice', '--application', 'etl', '--bytes', '12m']);
  await underLoad(await join('carol', { name: 'click-stream' }), async (jobs) => {
    await shows(page, /11\.7 MiB of 12 MiB/);
    await shows(page, MARKUP);
    await screenshot(page, 'applications');
    await press(page, link(page, 'nightly-etl'));
    await press(page, link(page, 'orders'));
    await shows(
      page,
      new RegExp(
        `3 of 4[^]*Skewed\\. Partition ${HOT.partition} has 2\\.3 MiB[^]*${cluster.workers[0]!.address}`,
      ),
    );
    expect(await page.locator('rect.hot').count()).toBe(1);
    await screenshot(page, 'shuffle');

    await press(page, link(page, 'Workers'));
    await shows(page, /active\s+1 healthy\s+\d+%\s+[\d.]+ MiB\s+[\d.]+ [KM]iB\/s/);
    await screenshot(page, 'workers');
    await press(page, link(page, cluster.workers[0]!.address));
    await press(page, page.getByRole('button', { name: 'Exclude' }));
    await page.getByRole('dialog').waitFor();
    await page.keyboard.press('Escape');
    expect((await command(['list', 'workers'])).stdout).not.toContain('excluded');
    await press(page, page.getByRole('button', { name: 'Exclude' }));
    await screenshot(page, 'confirm');
    await confirm(page, 'Exclude');
    await shows(page, 'excluded');
    await press(page, page.getByRole('button', { name: 'Include' }));
    await confirm(page, 'Include');
    await shows(page, 'active');

    await press(page, link(page, 'Settings'));
    await press(page, page.getByRole('button', { name: 'Change rss.log.levels' }));
    await page.getByLabel('Value').fill('nothing=debug');
    await page.keyboard.press('Enter');
    await shows(page.getByRole('dialog'), 'cannot be "nothing=debug"');
    await page.getByLabel('Value').fill('worker.control=debug');
    await page.keyboard.press('Enter');
    await shows(page, /worker\.control=debug\s+live/);
    await expect.poll(() => cluster.workers[1]!.log).toContain('"msg":"running a command"');
    await screenshot(page, 'settings');

    await press(page, link(page, 'Overview'));
    await shows(page, /push [\d.]+ [KM]iB\/s/);
    await jobs.finishRounds(1);
    await screenshot(page, 'overview');
    const thaw = freeze(cluster.workers[2]!);
    await shows(page, `Worker ${cluster.workers[2]!.address} is unreachable`);
    const background = () => page.evaluate<string>('getComputedStyle(document.body).backgroundColor');
    const light = await background();
    await press(page, page.getByRole('button', { name: 'Dark' }));
    await expect.poll(background).not.toBe(light);
    await screenshot(page, 'dark');
    thaw();

    await page.goto(`${cluster.master.httpUrl}/#/workers/${cluster.workers[0]!.address}`);
    await press(page, page.getByRole('button', { name: 'Decommission' }));
    await confirm(page, 'Decommission');
    expect(await cluster.workers[0]!.exited()).toEqual({ code: 0, signal: null });
    await shows(page, 'It is decommissioned');
    await press(page, link(page, 'Events'));
    await shows(page, 'worker decommissioned');
    await screenshot(page, 'events');
  });

  await page.goto(`${cluster.master.httpUrl}/#/shuffles/${skewed.handle.id}`);
  await press(page, page.getByRole('button', { name: 'Remove orders' }));
  await confirm(page, 'Remove');
  await shows(page, 'There is no shuffle now');
  await expectFailure(() => skewed.status(), 'NOT_FOUND');

  await press(page, page.getByRole('button', { name: 'Sign out root' }));
  await signIn(page, secret.token('bob'));
  await press(page, link(page, 'Applications'));
  await shows(page, MARKUP);
  expect(await page.locator('body').innerText()).not.toMatch(/nightly-etl|Settings/);
  await press(page, link(page, MARKUP));
  await press(page, page.getByRole('button', { name: 'Remove' }));
  await confirm(page, 'Remove');
  await shows(page, 'No application is running');
  await expectFailure(() => hostile.shuffles(), 'NOT_FOUND');
}, 180_000);

test("a job's link opens its page, and its engine's id finds it and its shuffles", async () => {
  const { cluster, secret, join } = await startSecure({ workers: 1 });
  const origin = { engine: 'Spark 3.5.1', id: 'application_1767000000000_0042', user: 'etl' };
  const app = await join('alice', { name: 'nightly-etl', origin });
  const callSite = 'groupByKey at Orders.scala:31';
  await app.createShuffle({ name: 'orders', maps: 4, partitions: 8, origin: { stage: 'Stage 7', callSite } });
  await app.createShuffle({ name: 'plain', partitions: 8 });
  const long = 'x'.repeat(1024);
  const hostile = await join('bob', { origin: { engine: long, id: MARKUP } });
  await hostile.createShuffle({ name: 'odd', partitions: 1, origin: { stage: MARKUP, callSite: long } });
  const master = masterClient(cluster.address, undefined, secret.token('alice'));
  onTestFinished(() => master.close());
  const { application } = await master.call('JoinApplication', { id: app.id, name: 'nightly-etl' });
  await master.call('RenewApplication', { application, fallbacks: { unreachable: 2, overLimit: 1 } });

  const page = await open(app.consoleUrl!);
  const rows = page.locator('tbody tr');
  await signIn(page, secret.token('root', { admin: true }));
  await shows(page, /Shoal was unreachable: 2\.\s+.*a quota or limit was reached: 1\./);
  await shows(page, /Engine\s+Spark 3\.5\.1\s+Id in the engine\s+application_\w+\s+User in the engine\s+etl/);
  await shows(page, callSite);
  await screenshot(page, 'origin-application');

  await link(page, 'Applications').click();
  await shows(page, MARKUP);
  await screenshot(page, 'origin-applications');
  await page.getByLabel('Search applications').fill(origin.id.toUpperCase());
  await expect.poll(() => rows.allInnerTexts()).toEqual([expect.stringMatching(/^nightly-etl[^]*\s3$/)]);

  await link(page, 'Shuffles').click();
  await shows(page, MARKUP);
  await screenshot(page, 'origin-shuffles');
  await page.getByLabel('Search shuffles').fill(origin.id);
  await expect.poll(() => rows.count()).toBe(2);
  await page.getByLabel('Search shuffles').fill('ONERROR');
  await link(page, 'odd').click();
  await shows(page.locator('.origin'), `Stage\n${MARKUP}\nCall site\n${long}`);
  expect(await page.locator('main img').count()).toBe(0);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(1280);
  await screenshot(page, 'origin-shuffle');
}, 180_000);

test('it says when it has no workers or no master, and copes with 1,000 workers', async () => {
  const cluster = await startCluster({
    workers: 0,
    config: { 'rss.master.prometheus.metric.port': await freePort() },
  });
  const page = await open(cluster.master.httpUrl);
  await shows(page, 'No worker can take data');
  await cluster.master.kill();
  await shows(page, /The master does not answer\. What you see is out of date/);
  await screenshot(page, 'no-master');
  await cluster.startMaster();
  await link(page, 'Workers').click();
  await shows(page, /^Workers\s+No worker has registered/);

  using _workers = await simulateWorkers(cluster.address, 1000);
  await shows(page, '1–50 of 1,000');
  expect(await page.locator('tbody tr').count()).toBe(50);
  await page.getByRole('button', { name: 'Next' }).click();
  await shows(page.locator('tbody tr').first(), 'worker-50.invalid');
  await page.getByRole('button', { name: 'CPU' }).click();
  await shows(page.locator('tbody tr').first(), 'worker-999.invalid');
  await screenshot(page, 'many-workers');
  await page.getByLabel('Search workers').fill('worker-777');
  await expect.poll(() => page.locator('tbody tr').count()).toBe(1);
  await page.getByLabel('Search workers').fill('nothing');
  await shows(page, 'No workers match');
  await page.setViewportSize({ width: 390, height: 800 });
  await link(page, 'Overview').click();
  await shows(page, '1,000 of 1,000');
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
  await screenshot(page, 'narrow');
}, 180_000);
