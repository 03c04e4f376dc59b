import { beforeAll, describe, expect, it } from 'vitest';
import { sharedRig } from './support/fixture.ts';
import { FULL, VERSIONS } from './support/matrix.ts';
import { contents, type PairsJob, type Partition, runSql, shufflePairs } from './support/scenarios.ts';
import { localCluster, onShoal } from './support/spark-driver.ts';
import { mapTasks, throughShoal, total } from './support/traffic.ts';

const MIB = 2 ** 20;
const HEAP_MB = 512;
const BUDGET_BYTES = 8 * MIB;
const ROW_BYTES = 100 * MIB;

/** One map writes more than the heap holds, and a batch for each partition would take thrice the budget. */
const LARGE_MAP: Partial<PairsJob> = {
  maps: 1,
  partitions: 400,
  recordsPerMap: 600_000,
  keys: 1_000_000,
  valueBytes: 1000,
};

const LARGE_RECORDS: Partial<PairsJob> = { maps: 2, partitions: 2, recordsPerMap: 2, valueBytes: ROW_BYTES };

/** Large rows between small ones. The checksum is taken after the exchange, so the text has to cross it. */
const LARGE_ROWS = `
  SELECT id, length(text), crc32(text)
  FROM (SELECT /*+ REPARTITION(2, id) */ id, repeat(md5(string(id)), if(id % 3 = 1, ${ROW_BYTES / 32}, 1)) AS text
        FROM range(0, 6, 1, 2))`;

describe.runIf(FULL).each(VERSIONS)('Spark %s', (version) => {
  const rig = sharedRig({ version, areas: ['rdd', 'sql'], conf: { 'spark.driver.memory': '3g' } });
  let builtIn: { largeMap: Partition[]; largeRecords: Partition[]; largeRows: string[] };

  beforeAll(async () => {
    await rig.spark.open({ 'spark.master': 'local[1]' });
    builtIn = {
      largeMap: await shufflePairs(rig.spark, LARGE_MAP),
      largeRecords: await shufflePairs(rig.spark, LARGE_RECORDS),
      largeRows: (await runSql(rig.spark, LARGE_ROWS)).rows.sort(),
    };
  });

  describe.each(['hash', 'sort'])('with the %s writer', (mode) => {
    const open = (memoryMb: number, conf = {}): Promise<void> =>
      rig.spark.open({
        ...onShoal(rig.cluster),
        ...localCluster({ executors: 1, memoryMb }),
        'spark.rss.shuffle.writer.mode': mode,
        'spark.unsafe.exceptionOnMemoryLeak': true,
        ...conf,
      });

    async function writeLargeMap(): Promise<number> {
      const { result, tasks } = await throughShoal(rig, () => shufflePairs(rig.spark, LARGE_MAP));
      expect(contents(result)).toEqual(contents(builtIn.largeMap));
      expect(total(tasks, 'bytesWritten')).toBeGreaterThan(HEAP_MB * MIB);
      return total(mapTasks(tasks), 'peakMemoryBytes');
    }

    it('keeps to its budget, and shows what it took', async () => {
      await open(HEAP_MB, { 'spark.rss.push.memory': BUDGET_BYTES });
      const peakBytes = await writeLargeMap();
      expect(peakBytes).toBeGreaterThan(BUDGET_BYTES / 4);
      expect(peakBytes).toBeLessThanOrEqual(BUDGET_BYTES);
    });

    it('makes do with what Spark grants, when its budget exceeds the heap', async () => {
      const fraction = 0.1;
      await open(HEAP_MB, { 'spark.rss.push.memory': '2g', 'spark.memory.fraction': fraction });
      const peakBytes = await writeLargeMap();
      expect(peakBytes).toBeGreaterThan(0);
      // Spark reserves 300 MiB before it takes its fraction.
      expect(peakBytes).toBeLessThanOrEqual((HEAP_MB - 300) * MIB * fraction);
    });

    describe('and records of 100 MiB', () => {
      beforeAll(() => open(2048));

      it.each(['kryo', 'java'] as const)('shuffles them with %s', async (serializer) => {
        const job = { ...LARGE_RECORDS, serializer };
        const { result, tasks } = await throughShoal(rig, () => shufflePairs(rig.spark, job));
        expect(contents(result)).toEqual(contents(builtIn.largeRecords));
        expect(total(tasks, 'bytesWritten')).toBeGreaterThan(4 * ROW_BYTES);
      });

      it('shuffles them as rows', async () => {
        const { result } = await throughShoal(rig, () => runSql(rig.spark, LARGE_ROWS));
        expect(result.rows.sort()).toEqual(builtIn.largeRows);
        expect(result.exchanges[0]?.dataSize).toBeGreaterThan(2 * ROW_BYTES);
      });
    });
  });
});
