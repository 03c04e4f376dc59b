import { readdirSync, readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import { startCluster } from '../support/cluster.ts';
import { segmentsIn } from '../support/store-files.ts';
import { JOIN, SPLIT_SKEW } from './comparisons/sql.ts';
import { failures } from './faults/job.ts';
import { killAll } from './faults/partial-loss.ts';
import { sharedRig, workersMetric } from './support/fixture.ts';
import { libraries } from './support/libraries.ts';
import { FULL, SMOKE } from './support/matrix.ts';
import { type Answer, contents, runSql, shufflePairs } from './support/scenarios.ts';
import { localCluster, onShoal } from './support/spark-driver.ts';
import { queryText, TPCH_QUERIES, useTables } from './support/tpc.ts';
import { mapTasks, observe, throughShoal, total } from './support/traffic.ts';

const SPARK = '4.1.4';
const COMETS = FULL ? ['1.2.0', '1.1.0'] : ['1.2.0'];
const QUERIES = FULL ? TPCH_QUERIES : ['q3', ...(SMOKE ? [] : ['q1', 'q13'])];
const PUSHED = 'shoal_worker_pushed_bytes_total';

const CONF = {
  'spark.master': 'local[2]',
  // Tables this small would all be broadcast, and never shuffled.
  'spark.sql.autoBroadcastJoinThreshold': -1,
  'spark.sql.shuffle.partitions': 4,
  // Files must stay until they have been looked at.
  'spark.cleaner.referenceTracking': false,
};

const COMET = {
  'spark.shuffle.manager': 'io.shoal.spark.comet.ShoalCometShuffleManager',
  'spark.plugins': 'org.apache.spark.CometPlugin',
  'spark.memory.offHeap.enabled': true,
  'spark.memory.offHeap.size': '2g',
  // Without it Comet would leave a query on range() to Spark.
  'spark.comet.sparkToColumnar.enabled': true,
};

const MAY_FALL_BACK = { 'spark.rss.fallback.policy': 'auto' };

/** Comet's ways to shuffle, and what a plan calls each. */
const NATIVE = { mode: 'native', exchange: 'CometExchange', conf: { 'spark.comet.shuffle.mode': 'native' } };
const JVM = { mode: 'JVM', exchange: 'CometColumnarExchange', conf: { 'spark.comet.shuffle.mode': 'jvm' } };
/** The JVM shuffle has a second writer, which is meant for many partitions. */
const SORTING = {
  ...JVM,
  mode: 'sorting JVM',
  conf: {
    ...JVM.conf,
    'spark.comet.shuffle.jvm.maxWritersPerExecutor': 1,
    'spark.comet.shuffle.jvm.spillThreshold': 5000,
  },
};
const MODES = [NATIVE, JVM, SORTING];

/** Every row crosses one shuffle, and their sums cross a second. */
function rowsOf(value: string, rows: number, { maps = 4, partitions = 3 } = {}): string {
  return `SELECT count(*), sum(id), sum(crc32(value))
          FROM (SELECT /*+ REPARTITION(${partitions}, id) */ *
                FROM (SELECT id, ${value} AS value FROM range(0, ${rows}, 1, ${maps})))`;
}

const SUMS = 'SELECT id % 500 AS key, sum(id) FROM range(0, 20000, 1, 4) GROUP BY key';
/** The last of its maps writes far more than the others. */
const LOPSIDED = rowsOf("if(id < 30000, '', sha2(string(id), 512))", 40_000);
const TEXT = 'for nobody but Spark';
const WITH_TEXT = rowsOf(`concat('${TEXT}', id)`, 9000);

const SHAPES: { title: string; sql: string; conf?: Config; read?: RegExp }[] = [
  // Each takes several of Shoal's batches, so those of different maps could get mixed up.
  { title: 'large batches', sql: rowsOf('sha2(string(id), 512)', 100_000) },
  { title: 'mostly empty maps and partitions', sql: rowsOf('string(id)', 2, { partitions: 9 }) },
  { title: 'a skewed partition', sql: JOIN, conf: SPLIT_SKEW, read: /^AQEShuffleRead .*skewed/ },
  {
    title: 'a join that turns into a broadcast',
    sql: JOIN,
    conf: { 'spark.sql.adaptive.autoBroadcastJoinThreshold': '100k' },
    read: /^AQEShuffleRead local/,
  },
];

function operatorNames({ operators }: Answer): string[] {
  return operators.map((operator) => operator.split(/\W/)[0]!);
}

function exchangeNames(answer: Answer): string[] {
  return [...new Set(operatorNames(answer).filter((name) => /^(Comet(Columnar)?)?Exchange$/.test(name)))];
}

describe.each(COMETS)('Comet %s', (comet) => {
  const rig = sharedRig(
    async () => ({
      version: SPARK,
      areas: ['rdd', 'sql', 'comet'],
      conf: CONF,
      classPath: await libraries('comet', { comet }),
    }),
    { config: { 'rss.worker.flush.maxAge': '50ms' } },
  );
  const open = (conf: Config = {}, cluster = rig.cluster): Promise<void> =>
    rig.spark.open({ ...onShoal(cluster), ...COMET, ...conf });
  const mapFiles = (): string[] =>
    readdirSync(`${rig.spark.process.directory}/tmp`, { recursive: true, encoding: 'utf8' }).filter((path) =>
      /shuffle_[\d_]+\.data$/.test(path),
    );

  const plainRows = new Map<string, string[]>();
  let plainPairs: unknown;
  beforeAll(async () => {
    await rig.spark.open();
    await useTables(rig.spark, 'tpch', 0.02, TPCH_QUERIES);
    const texts = [SUMS, LOPSIDED, WITH_TEXT, ...SHAPES.map(({ sql }) => sql)];
    for (const query of QUERIES) texts.push(await queryText('tpch', query));
    for (const sql of texts) plainRows.set(sql, (await runSql(rig.spark, sql)).rows);
    plainPairs = contents(await shufflePairs(rig.spark));
  });

  /** Runs a query, which must give the rows of plain Spark. */
  async function check(sql: string, conf?: Config): Promise<Answer> {
    const answer = await runSql(rig.spark, sql, conf);
    expect(answer.rows.filter((row) => row !== 'null')).not.toEqual([]);
    expect(answer.rows).toEqual(plainRows.get(sql));
    return answer;
  }

  describe('gives the rows of plain Spark through Shoal', () => {
    beforeAll(async () => {
      await open();
      await useTables(rig.spark, 'tpch', 0.02, TPCH_QUERIES);
    });

    describe.each([NATIVE, JVM])('with its $mode shuffle', ({ exchange, conf }) => {
      it.each(QUERIES)('TPC-H %s', async (query) => {
        const sql = await queryText('tpch', query);
        const { result } = await throughShoal(rig, () => check(sql, conf));
        expect(operatorNames(result)).toEqual(
          expect.arrayContaining(['CometNativeScan', 'CometHashAggregate']),
        );
        expect(exchangeNames(result)).toEqual([exchange]);
        expect(mapFiles()).toEqual([]);
      });
    });

    describe.skipIf(SMOKE).each(MODES)('with its $mode writer', ({ exchange, conf }) => {
      it.each(SHAPES)('$title', async (shape) => {
        const { result } = await throughShoal(rig, () => check(shape.sql, { ...conf, ...shape.conf }));
        if (!shape.read) return expect(exchangeNames(result)).toEqual([exchange]);
        // A plan lists a read, then its stage, then that stage's exchange.
        const read = result.operators.findIndex((operator) => shape.read?.test(operator));
        expect(operatorNames(result).slice(read, read + 3)).toEqual([
          'AQEShuffleRead',
          'ShuffleQueryStage',
          exchange,
        ]);
      });

      it.each([true, false])('and counts rows and bytes, with direct reads %s', async (direct) => {
        const reads = { ...conf, 'spark.comet.shuffle.directRead.enabled': direct };
        const { tasks } = await throughShoal(rig, () => check(WITH_TEXT, reads));
        const first = tasks.filter(({ stage }) => stage === tasks[0]!.stage);
        expect(total(first, 'recordsWritten')).toBe(9000);
        expect(total(tasks, 'recordsRead')).toBe(total(tasks, 'recordsWritten'));
        expect(total(tasks, 'bytesRead')).toBe(total(tasks, 'bytesWritten'));
      });
    });

    it('in a shuffle that is not its own', async () => {
      expect(contents((await throughShoal(rig, () => shufflePairs(rig.spark))).result)).toEqual(plainPairs);
    });
  });

  describe("runs its operators over the plain manager's row shuffle", () => {
    beforeAll(async () => {
      await open({ ...onShoal(rig.cluster), 'spark.comet.shuffle.enabled': false });
      await useTables(rig.spark, 'tpch', 0.02, TPCH_QUERIES);
    });

    it.each(QUERIES)('TPC-H %s', async (query) => {
      const sql = await queryText('tpch', query);
      const { result } = await throughShoal(rig, () => check(sql));
      expect(operatorNames(result)).toContain('CometNativeScan');
      expect(exchangeNames(result)).toEqual(['Exchange']);
    });
  });

  // The run without encryption shows that the search would find plain text.
  describe.each([false, true])('with I/O encryption %s', (encrypted) => {
    const segments = (): string[] =>
      rig.cluster.workers.flatMap((_, index) =>
        rig.cluster.workerDirectories(index).flatMap((one) => segmentsIn(one)),
      );
    beforeAll(() => open({ 'spark.io.encryption.enabled': encrypted, 'spark.shuffle.compress': false }));

    it.each(MODES)(
      `its $mode shuffle leaves ${encrypted ? 'no ' : ''}plain text on workers`,
      async ({ exchange, conf }) => {
        const earlier = new Set(segments());
        const { result, pushedBytes } = await throughShoal(rig, () => check(WITH_TEXT, conf));
        expect(exchangeNames(result)).toEqual([exchange]);

        await expect.poll(() => workersMetric(rig.cluster, 'shoal_worker_pool_used_bytes')).toBe(0);
        const added = segments().filter((path) => !earlier.has(path));
        const stored = Buffer.concat(added.map((path) => readFileSync(path)));
        expect(stored.length).toBeGreaterThanOrEqual(pushedBytes);
        expect(stored.includes(TEXT)).toBe(!encrypted);
      },
    );
  });

  describe.skipIf(SMOKE)('falls back to its own files', () => {
    it.each([NATIVE, SORTING])(
      'halfway through a $mode shuffle that passes a quota',
      async ({ exchange, conf }) => {
        const cluster = await startCluster({ config: { 'rss.quota.partition.bytes': '200k' } });
        await open({ ...MAY_FALL_BACK, 'spark.io.encryption.enabled': true }, cluster);
        onTestFinished(() => rig.spark.close());
        for (const direct of [true, false]) {
          const before = mapFiles().length;
          const answer = await check(LOPSIDED, { ...conf, 'spark.comet.shuffle.directRead.enabled': direct });
          expect(exchangeNames(answer)).toEqual([exchange]);
          // Of four maps, the large one stays on disk, and so may the one that ran beside it.
          expect(mapFiles().length - before).toBeOneOf([1, 2]);
          const tasks = await rig.spark.takeTasks();
          expect(failures(tasks)).toEqual([]);
          expect(total(tasks, 'recordsRead')).toBe(total(tasks, 'recordsWritten'));
        }
      },
    );

    it('when the policy says always', async () => {
      await open({ 'spark.rss.fallback.policy': 'always' });
      const before = await workersMetric(rig.cluster, PUSHED);
      for (const { exchange, conf } of MODES)
        expect(exchangeNames(await check(WITH_TEXT, conf))).toEqual([exchange]);
      expect(mapFiles()).not.toEqual([]);
      expect(await workersMetric(rig.cluster, PUSHED)).toBe(before);
    });

    it('when there are no workers, unless the policy says never', async () => {
      const cluster = await startCluster({ workers: 0 });
      const impatient = { 'spark.rss.rpc.timeout': '3s' };
      await open({ ...impatient, ...MAY_FALL_BACK }, cluster);
      onTestFinished(() => rig.spark.close());
      expect(exchangeNames(await check(WITH_TEXT))).toEqual([NATIVE.exchange]);
      expect(failures(await rig.spark.takeTasks())).toEqual([]);

      await open({ ...impatient, 'spark.rss.fallback.policy': 'never' }, cluster);
      await expect(check(WITH_TEXT)).rejects.toThrow(/^.*no workers/);
    });

    it.runIf(FULL)('for a batch that is larger than any record', async () => {
      await open({ ...MAY_FALL_BACK, 'spark.shuffle.compress': false });
      const sql = rowsOf("concat(repeat('x', 36000), id)", 8000, { maps: 1, partitions: 1 });
      expect((await runSql(rig.spark, sql)).rows).toEqual([expect.stringMatching(/^8000\|31996000\|/)]);
      expect(mapFiles()).toHaveLength(1);
      expect(rig.spark.process.log).toMatch(/falls back.*lower spark\.comet\.batchSize/);
    });
  });

  describe.skipIf(SMOKE)('after its maps have finished', () => {
    const start = async (): Promise<void> =>
      expectSums(await rig.spark.run('comet.KeptQuery.start', { sql: SUMS }));
    const collect = async (): Promise<void> => expectSums(await rig.spark.run('comet.KeptQuery.collect'));
    const expectSums = (rows: string[]): void =>
      expect(rows.toSorted()).toEqual(plainRows.get(SUMS)!.toSorted());

    it("reruns them when Shoal loses their output, which native code's read finds", async () => {
      const cluster = await startCluster({ config: { 'worker.timeout': '5s' } });
      await open({}, cluster);
      onTestFinished(() => rig.spark.close());
      await start();
      await rig.spark.takeTasks();
      await killAll(cluster.workers);
      await Promise.all([cluster.startWorker(), cluster.startWorker()]);
      await collect();
      const tasks = await rig.spark.takeTasks();
      expect(new Set(failures(tasks).map(({ outcome }) => outcome))).toEqual(new Set(['FetchFailed']));
      expect(mapTasks(tasks)).toHaveLength(4);
    });

    it.runIf(FULL)('reruns none when their executor is lost', async () => {
      await open(localCluster({ executors: 1, cores: 2 }));
      await throughShoal(rig, start);
      const first = await rig.spark.run<number>('comet.KeptQuery.executor');
      process.kill(first, 'SIGKILL');
      expect(await rig.spark.run<number>('comet.KeptQuery.executor')).not.toBe(first);
      const { tasks, fetchedBytes } = await observe(rig, collect);
      expect(fetchedBytes).toBeGreaterThan(0);
      expect(mapTasks(tasks)).toEqual([]);
    });
  });
});
