import { describe, expect, it } from 'vitest';
import { sharedBrowser } from '../support/browser.ts';
import { askMaster } from '../support/master-client.ts';
import { sharedRig } from './support/fixture.ts';
import { VERSIONS } from './support/matrix.ts';
import { onShoal } from './support/spark-driver.ts';

const JOB = { key: 'guest <b>checkout</b>', maps: 4, pairsPerMap: 50_000, partitions: 16 };
const REPORTING = { 'spark.master': 'local[2]', 'spark.rss.shuffle.reportKeys': true };

interface Outcome {
  readonly application: string;
  readonly partition: number;
  readonly pairs: number;
}

describe.each(VERSIONS)('Spark %s', (version) => {
  const rig = sharedRig({ version, areas: ['rdd'] });
  const open = sharedBrowser();

  it('a skewed job is found by its id, with its hot partition and key', async () => {
    await rig.spark.open({ ...onShoal(rig.cluster), ...REPORTING });
    const { application, partition, pairs } = await rig.spark.run<Outcome>('rdd.HotKey.shuffle', JOB);
    const page = await open(`${rig.cluster.master.httpUrl}/#/shuffles`);
    await page.getByLabel('Search shuffles').fill(application);
    await page.getByRole('row').filter({ hasText: application }).getByRole('link').first().click();
    const firstRow = (name: string) =>
      expect.poll(() => page.getByRole('table', { name }).locator('tbody tr').first().innerText());
    await firstRow('hotspots').toMatch(
      new RegExp(`^${partition}\\s.*\\s${pairs.toLocaleString('en')}\\s.*\\(25%\\)`, 's'),
    );
    await firstRow('keys').toMatch(new RegExp(`^${JOB.key}\\s+${partition}\\s+about (9\\d|10\\d),\\d{3}`));
    expect(await page.locator('figcaption').innerText()).toContain(`Skewed. Partition ${partition} has`);
  });

  it('a job with I/O encryption reports no keys', async () => {
    await rig.spark.open({ ...onShoal(rig.cluster), ...REPORTING, 'spark.io.encryption.enabled': true });
    const { application, partition } = await rig.spark.run<Outcome>('rdd.HotKey.shuffle', JOB);
    const report = await askMaster(rig.cluster, async (master) => {
      const { shuffles } = await master.call('ListShuffleStatuses', { search: application });
      return master.call('InspectShuffle', { shuffle: shuffles[0]!.id });
    });
    expect(report).toMatchObject({ skew: { verdict: 'skewed', partition }, hasKeys: false });
  });
});
