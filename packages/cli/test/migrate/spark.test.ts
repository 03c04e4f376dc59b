import { expect, test } from 'vitest';
import { migrate, settingLines } from './fixture.ts';

async function migrateSpark(...lines: string[]) {
  const migration = await migrate({ 'spark-defaults.conf': lines });
  return { ...migration, lines: settingLines(migration.files['spark-defaults.conf']) };
}

test("Celeborn's lines become Shoal's", async () => {
  const { lines, verdict, files } = await migrateSpark(
    'spark.shuffle.manager org.apache.spark.shuffle.celeborn.SparkShuffleManager',
    'spark.shuffle.sort.io.plugin.class org.apache.spark.shuffle.celeborn.CelebornShuffleDataIO',
    'spark.shuffle.service.enabled true',
    'spark.shuffle.reduceLocality.enabled true',
    'spark.dynamicAllocation.shuffleTracking.timeout 0s',
    'spark.driver.extraClassPath /a.jar:/opt/celeborn-client-spark-3-shaded_2.12-0.7.0.jar',
    'spark.executor.extraClassPath /opt/celeborn/spark/*',
    'spark.jars.packages org.apache.celeborn:celeborn-client-spark-3-shaded_2.12:0.7.0',
    'spark.celeborn.master.endpoints a,\\',
    '    b:1',
    'spark.celeborn.client.shuffle.compression.codec ZSTD',
    'spark.celeborn.shuffle.compression.zstd.level 3',
    'spark.celeborn.client.spark.shuffle.writer hash',
    'spark.celeborn.client.spark.push.dynamicWriteMode.enabled true',
    'spark.celeborn.client.shuffle.partitionSplit.threshold 1g',
    'spark.celeborn.worker.storage.dirs /mnt',
  );
  expect(Object.keys(files)).toEqual(['spark-defaults.conf']);
  expect(lines.toSorted()).toEqual([
    'spark.driver.extraClassPath /opt/shoal.jar:/a.jar',
    'spark.executor.extraClassPath /opt/shoal.jar',
    'spark.rss.compression.codec zstd',
    'spark.rss.compression.zstd.level 3',
    'spark.rss.master.address a:9097,b:1',
    'spark.rss.shuffle.writer.mode auto',
    'spark.shuffle.manager io.shoal.spark.ShoalShuffleManager',
    'spark.shuffle.reduceLocality.enabled true',
    'spark.shuffle.service.enabled true',
    'spark.sql.adaptive.localShuffleReader.enabled false',
  ]);
  expect(verdict('spark.celeborn.client.shuffle.partitionSplit.threshold')).toMatch(
    /^unsupported: a job cannot/,
  );
  expect(verdict('spark.celeborn.worker.storage.dirs')).toMatch(/^not needed: it is for daemons/);
});

test('other lines are kept byte for byte, and the last one swallows nothing', async () => {
  const before = '# Gr\xF6\xDFe \\\r\nspark.a = "b" # c\r\n\r\nspark.b 1,\\\r\n  spark.celeborn.x\r\n';
  const after = 'spark.dynamicAllocation.shuffleTracking.timeout 10min\r\nspark.c d\\';
  const text = `${before}spark.celeborn.master.endpoints m\r\n${after}`;
  const { files } = await migrate({ 'spark-defaults.conf': Buffer.from(text, 'latin1') });
  const expected = `${before}${after}\r\n\r\n# `;
  expect(files['spark-defaults.conf']!.slice(0, expected.length)).toBe(expected);
});

test.each([
  [['fallback.policy NEVER', 'forceFallback.enabled true'], 'never'],
  [['forceFallback.enabled true', 'fallback.policy AUTO'], 'always'],
  [['forceFallback.enabled true'], 'always'],
  [['fallback.policy auto', 'forceFallback.enabled false'], 'auto'],
])('%j is the policy %s', async (keys, policy) => {
  const { lines } = await migrateSpark(...keys.map((key) => `spark.celeborn.client.spark.shuffle.${key}`));
  expect(lines).toContain(`spark.rss.fallback.policy ${policy}`);
});

test("Comet's manager becomes Shoal's for Comet", async () => {
  const { lines } = await migrateSpark(
    'spark.shuffle.manager org.apache.spark.sql.comet.execution.shuffle.CometCelebornShuffleManager',
  );
  expect(lines.filter((line) => line.startsWith('spark.shuffle.manager'))).toEqual([
    'spark.shuffle.manager io.shoal.spark.comet.ShoalCometShuffleManager',
  ]);
});

test("another engine's manager is reported, and not replaced", async () => {
  const manager = 'spark.shuffle.manager org.apache.spark.shuffle.gluten.celeborn.CelebornShuffleManager';
  const { lines, verdict, stdout } = await migrateSpark(manager);
  expect(lines.filter((line) => line.startsWith('spark.shuffle.manager'))).toEqual([manager]);
  expect(verdict('spark.shuffle.manager')).toMatch(/^unsupported/);
  expect(stdout).toContain('Spark does not use Shoal until');
});

test("a file that names no master takes the daemons'", async () => {
  const { files } = await migrate({
    'celeborn-defaults.conf': ['celeborn.master.endpoints m:1'],
    'spark-defaults.conf': [],
  });
  expect(settingLines(files['spark-defaults.conf'])).toContain('spark.rss.master.address m:1');
});
