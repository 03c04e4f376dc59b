import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { segmentsIn } from '../support/store-files.ts';
import { sharedRig, workersMetric } from './support/fixture.ts';
import { FULL, VERSIONS } from './support/matrix.ts';
import { contents, runSql, shufflePairs } from './support/scenarios.ts';
import { localCluster, onShoal, type SparkDriver } from './support/spark-driver.ts';
import { throughShoal } from './support/traffic.ts';

const JOBS: Record<string, (spark: SparkDriver, text: string) => Promise<unknown>> = {
  kryo: async (spark, text) => contents(await shufflePairs(spark, { text })),
  java: async (spark, text) => contents(await shufflePairs(spark, { text, serializer: 'java' })),
  'records larger than a batch': async (spark, text) =>
    contents(await shufflePairs(spark, { text, recordsPerMap: 3, valueBytes: 300_000 })),
  'combining and ordering with spills': (spark, text) =>
    shufflePairs(spark, { text, combine: 'map', ordered: true, keys: 50_000 }),
  rows: async (spark, text) => {
    const rows = `SELECT /*+ REPARTITION(3, text) */ concat('${text}', id) AS text FROM range(0, 9000, 1, 2)`;
    return (await runSql(spark, `SELECT count(*), sum(crc32(text)) FROM (${rows})`)).rows;
  },
};

const RUNS = [
  // It shows that the search would find plain text.
  { encrypted: false, codec: 'none', text: 'anyone may read this' },
  { encrypted: true, codec: 'none', text: 'for nobody but Spark' },
  { encrypted: true, codec: 'lz4', text: 'squeezed, then hidden' },
  { encrypted: true, codec: 'zstd', text: 'pressed hard, and hidden' },
];

describe.runIf(FULL).each(VERSIONS)('Spark %s', (version) => {
  const rig = sharedRig(
    { version, areas: ['rdd', 'sql'], conf: { 'spark.shuffle.spill.numElementsForceSpillThreshold': 2000 } },
    { config: { 'rss.worker.flush.maxAge': '50ms' } },
  );

  const segments = (): string[] =>
    rig.cluster.workers
      .flatMap((_, index) => rig.cluster.workerDirectories(index))
      .flatMap((one) => segmentsIn(one));

  describe.each(RUNS)('with I/O encryption $encrypted and codec $codec', ({ encrypted, codec, text }) => {
    const builtIn = new Map<string, unknown>();

    beforeAll(async () => {
      await rig.spark.open({ 'spark.master': 'local[2]' });
      for (const [name, job] of Object.entries(JOBS)) builtIn.set(name, await job(rig.spark, text));
      await rig.spark.open({
        ...onShoal(rig.cluster),
        ...localCluster({ executors: 1, cores: 2 }),
        'spark.io.encryption.enabled': encrypted,
        'spark.rss.compression.codec': codec,
        // The files must stay until they have been searched.
        'spark.cleaner.referenceTracking': false,
      });
    });

    it.each(Object.entries(JOBS))(
      `leaves ${encrypted ? 'no ' : ''}plain text on workers: %s`,
      async (name, job) => {
        const earlier = new Set(segments());
        const { result, pushedBytes } = await throughShoal(rig, () => job(rig.spark, text));
        expect(result).toEqual(builtIn.get(name));

        await expect.poll(() => workersMetric(rig.cluster, 'shoal_worker_pool_used_bytes')).toBe(0);
        const files = segments().filter((path) => !earlier.has(path));
        const stored = Buffer.concat(files.map((path) => readFileSync(path)));
        expect(stored.length).toBeGreaterThanOrEqual(pushedBytes);
        expect(stored.includes(text)).toBe(!encrypted);
      },
    );
  });
});
