// Spark's own settings choose Shoal's codec.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { sum } from '#common/collections';
import type { Config } from '#daemon/local/daemon-process';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { sharedRig } from './support/fixture.ts';
import { FULL, JOB_VERSIONS, NEWEST } from './support/matrix.ts';
import { runSql } from './support/scenarios.ts';
import { onShoal } from './support/spark-driver.ts';
import { useTables } from './support/tpc.ts';
import { throughShoal } from './support/traffic.ts';

const LOCAL = { 'spark.master': 'local[2]' };
const ZSTD = { 'spark.io.compression.codec': 'zstd' };

function shuffle(partitions: number, rows: string): string {
  const shuffled = `SELECT /*+ REPARTITION(${partitions}, key) */ * FROM (${rows})`;
  return `SELECT count(*), bit_xor(xxhash64(*)) FROM (SELECT /*+ COALESCE(2) */ * FROM (${shuffled}))`;
}

const NUMBERS = shuffle(4, 'SELECT id AS key, id % 1000, string(id * id) FROM range(0, 200000, 1, 2)');
const LINEITEM = 'SELECT l_orderkey AS key, * FROM lineitem';
const SHAPES: [title: string, sql: string][] = [
  ['numbers', NUMBERS],
  ['tiny blocks', shuffle(2000, 'SELECT id AS key, xxhash64(id) FROM range(0, 80000, 1, 20)')],
  ['blocks of a few rows', shuffle(2000, 'SELECT id AS key, string(id % 99) FROM range(0, 80000, 1, 4)')],
  ['TPC-H in large blocks', shuffle(4, LINEITEM)],
  ['TPC-H in small blocks', shuffle(200, LINEITEM)],
];

/** Spark's index and checksum files are counted, as Shoal's headers and manifests are. */
function shuffleFileBytes(folder: string): number {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  return sum(
    names.filter((name) => name.includes('/shuffle_')),
    (name) => statSync(join(folder, name)).size,
  );
}

describe.each(FULL ? JOB_VERSIONS : [NEWEST])('Spark %s', (version) => {
  const rig = sharedRig({ version, areas: ['sql'] }, { workers: 1 });

  async function open(conf: Config, sql: string): Promise<void> {
    await rig.spark.open({ ...LOCAL, ...conf });
    if (sql.includes(LINEITEM)) await useTables(rig.spark, 'tpch', 0.02, ['q1']);
  }

  async function stored(conf: Config, sql = NUMBERS): Promise<{ rows: string[]; bytes: number }> {
    await open({ ...onShoal(rig.cluster), ...conf }, sql);
    const { result, pushedBytes } = await throughShoal(rig, () => runSql(rig.spark, sql));
    return { rows: result.rows, bytes: pushedBytes };
  }

  it.each(SHAPES.slice(0, FULL ? undefined : 1))(
    'stores %s in zstd about as built-in shuffle does',
    async (_title, sql) => {
      const local = temporaryFolder();
      await open({ ...ZSTD, 'spark.local.dir': local, 'spark.cleaner.referenceTracking': false }, sql);
      const { rows } = await runSql(rig.spark, sql);
      const builtInBytes = shuffleFileBytes(local);
      const onWorkers = await stored(ZSTD, sql);
      expect(onWorkers.rows).toEqual(rows);
      expect(onWorkers.bytes / builtInBytes).toBeLessThanOrEqual(1.05);
    },
  );

  it.runIf(FULL)('follows the level and a class name, and says when it cannot follow', async () => {
    const [lz4, zstd] = [await stored({}), await stored(ZSTD)];
    const byClass = await stored({
      'spark.io.compression.codec': 'org.apache.spark.io.ZStdCompressionCodec',
      'spark.io.compression.zstd.level': 12,
    });
    expect(byClass.bytes).toBeLessThan(zstd.bytes);
    expect(zstd.bytes).toBeLessThan(lz4.bytes);
    expect(rig.spark.process.log).not.toContain('has no effect');
    expect(await stored({ 'spark.io.compression.codec': 'snappy' })).toEqual(lz4);
    expect(await stored({ ...ZSTD, 'spark.rss.compression.codec': 'lz4' })).toEqual(lz4);
    expect(rig.spark.process.log.match(/spark\.[\w.]+ is \w+, which has no effect/g)).toEqual([
      'spark.io.compression.codec is snappy, which has no effect',
      'spark.io.compression.codec is zstd, which has no effect',
    ]);
  });
});
