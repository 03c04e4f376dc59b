// How long a shuffle's page and its sorted list take to show, with 100,000 partitions.
import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { connect } from '#client/connect';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { summarize } from '../runner/result.ts';
import { inRounds, type Measure, type Run } from '../runner/run.ts';

const PARTITIONS = 100_000;
const MAPS = 8;
const HOT = { partition: 77_777, recordsPerMap: 5000 };
const TITLES = {
  page: "A shuffle's page with its hot partitions, of 100,000",
  list: 'The list of 100,000 partitions, by records',
  sort: 'Sorting it by another column',
};

export const partitions: Measure = async (run) => {
  const cluster = await ProcessCluster.start({ workers: 2 });
  try {
    return await measureOn(cluster, run);
  } finally {
    await cluster.stop();
  }
};

async function measureOn(cluster: ProcessCluster, run: Run): ReturnType<Measure> {
  await using app = await connect({ master: cluster.address, name: 'partitions' });
  const shuffle = await app.createShuffle({ maps: MAPS, partitions: PARTITIONS });
  const record = Buffer.alloc(16);
  for (let map = 0; map < MAPS; map++) {
    await using writer = shuffle.writer(map);
    for (let index = 0; index < PARTITIONS + HOT.recordsPerMap; index++)
      if (!writer.write(index < PARTITIONS ? index : HOT.partition, record)) await writer.drain();
    await writer.commit();
  }

  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  await using browser = await chromium.launch({ executablePath, args: ['--disable-gpu'] });
  const rounds = await inRounds(run, async () => {
    await using page = await browser.newPage();
    const timed = async (table: string, partition: number, act: () => Promise<unknown>): Promise<number> => {
      const started = performance.now();
      await act();
      await page
        .locator(`table[aria-label=${table}] tr:first-child td:first-child:text-is("${partition}")`)
        .waitFor();
      return performance.now() - started;
    };
    const heading = page
      .getByRole('table', { name: 'partitions' })
      .getByRole('button', { name: 'Partition' });
    return {
      page: await timed('hotspots', HOT.partition, () =>
        page.goto(`${cluster.master.httpUrl}/#/shuffles/${shuffle.handle.id}`),
      ),
      list: await timed('partitions', HOT.partition, () => page.getByText('All partitions').click()),
      sort: await timed('partitions', 0, () => heading.click()),
    };
  });
  return (['page', 'list', 'sort'] as const).map((step) =>
    summarize(
      { id: `console-partitions-${step}`, title: TITLES[step], unit: 'ms', better: 'lower' },
      rounds.map((round) => ({ value: round[step] })),
    ),
  );
}
