import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { startCluster } from '../../support/cluster.ts';
import { startDriver } from '../support/fixture.ts';
import { FULL, VERSIONS } from '../support/matrix.ts';
import { localCluster } from '../support/spark-driver.ts';
import { peaks, type Sample, takeSample } from './footprint.ts';
import { failures, span } from './job.ts';
import { openSession, SLOTS } from './session.ts';

const BATCHES = 1000;
const BATCHES_PER_SAMPLE = 20;
const ROWS = 50;
/** Left out of the comparison, while heaps, pools and compilers settle. */
const WARM_UP_BATCHES = 200;
const TIMEOUT_MS = 1_800_000;

/** The driver collects garbage once about 100 more shuffles are alive. The rest allows for the delay. */
const MOST_SHUFFLES = 200;

/** How far a figure's peak may rise between two spans of 400 micro-batches, by the end of its name. */
const SLACK = {
  threads: 8,
  descriptors: 8,
  'resident MiB': 24,
  'heap MiB': 8,
  'Shoal KiB': 64,
  'direct MiB': 1,
};

/** Shuffles outlive young collections, as in a large driver, so that only a full one releases them. */
const SELDOM_COLLECTED = { 'spark.driver.extraJavaOptions': '-Xms1g -Xmn12m -XX:MaxTenuringThreshold=0' };

describe.runIf(FULL).each(VERSIONS)('Spark %s', (version) => {
  test('1,000 micro-batches leave memory, files and threads flat', { timeout: TIMEOUT_MS }, async () => {
    // Without an early flush, so little data would never reach a file.
    const cluster = await startCluster({ config: { 'rss.worker.flush.maxAge': '200ms' } });
    const spark = await startDriver({ version, areas: ['faults'], conf: SELDOM_COLLECTED });
    await openSession(
      { spark, cluster },
      { ...localCluster({ executors: 1, cores: SLOTS }), 'spark.rss.remove.shuffle.delay': '500ms' },
    );
    await spark.run('faults.Streaming.start', {
      rows: ROWS,
      checkpoints: join(spark.process.directory, 'stream'),
    });

    const samples: Sample[] = [];
    for (let done = 0; done < BATCHES; done += BATCHES_PER_SAMPLE) {
      const batches = await spark.run('faults.Streaming.advance', { batches: BATCHES_PER_SAMPLE });
      const ids = span(done, done + BATCHES_PER_SAMPLE);
      expect(batches).toEqual(ids.map((id) => span(id * ROWS, (id + 1) * ROWS)));
      expect(failures(await spark.takeTasks())).toEqual([]);
      if (done >= WARM_UP_BATCHES) samples.push(await takeSample(cluster, spark));
    }

    const figures = peaks(samples);
    console.table(figures);
    // Adaptive execution runs the next micro-batch's maps before the sink can hold it back.
    const created = await readMetric(cluster.master, 'shoal_master_call_seconds_count', {
      method: 'CreateShuffle',
    });
    expect(created).toBeOneOf([BATCHES, BATCHES + 1]);
    for (const { figure, earlier, later } of figures) {
      const slack = Object.entries(SLACK).find(([ending]) => figure.endsWith(ending))?.[1];
      expect.soft(earlier, figure).toBeGreaterThan(0);
      if (slack === undefined)
        expect.soft(Math.max(earlier, later), figure).toBeLessThanOrEqual(MOST_SHUFFLES);
      else expect.soft(later, figure).toBeLessThanOrEqual(earlier + slack);
    }
  });
});
