import { describe, expect, it } from 'vitest';
import { CLIENT_KEYS } from '#common/settings/client-keys';
import { loadSettings } from '#common/settings/load';
import { sharedRig } from './support/fixture.ts';
import { FULL, VERSIONS } from './support/matrix.ts';
import { contents, shufflePairs } from './support/scenarios.ts';
import { localCluster, onShoal } from './support/spark-driver.ts';
import { throughShoal, total } from './support/traffic.ts';

type ClientKey = keyof typeof CLIENT_KEYS;

const OFF_DEFAULT: Record<ClientKey, string> = {
  'push.data.buffer.size': '4 KiB',
  'push.data.queue.capacity': '4',
  'push.data.maxReqsInFlight': '2',
  'push.data.replicate': 'FALSE',
  'push.data.minCopies': '2',
  'push.memory': '1m',
  'merge.push.data.threshold': '0',
  'shuffle.writer.mode': 'sort',
  'shuffle.reportKeys': 'true',
  'compression.codec': 'none',
  'compression.zstd.level': '3',
  'limit.inflight.timeout': '2min',
  'limit.inflight.sleep.delta': '5ms',
  'fetch.chunk.timeout': '90 s',
  'fetch.chunk.maxReqsInFlight': '1',
  'stage.end.timeout': '1m',
  'register.shuffle.max.retry': '0',
  'driver.revive.waitMs': '200ms',
  'pushdata.retry.thread.num': '1',
  'get.blacklist.delay': '0',
  'rpc.timeout': '45s',
  'rpc.max.parallelism': '1',
  'rpc.io.numConnectionsPerPeer': '3',
  'remove.shuffle.delay': '1s',
  'data.io.threads': '1',
};

/** Two of the values contradict each other, so each run leaves one out. */
const RUNS: { without: ClientKey; copies: number }[] = [
  { without: 'push.data.minCopies', copies: 1 },
  { without: 'push.data.replicate', copies: 2 },
];

const JOB = { valueBytes: 200, text: 'herring' };

it('has a value other than the default for every client key', () => {
  const read = (overrides: Record<string, string>) =>
    loadSettings({ role: 'client', overrides, env: {} }).settings;
  for (const key of Object.keys(CLIENT_KEYS) as ClientKey[]) {
    expect(read({ [key]: OFF_DEFAULT[key] })[key], key).not.toEqual(read({})[key]);
  }
});

describe.runIf(FULL).each(VERSIONS)('Spark %s', (version) => {
  const rig = sharedRig({ version, areas: ['rdd'] });

  it.each(RUNS)('takes every client key, and stores $copies of each batch', async ({ without, copies }) => {
    await rig.spark.open({ 'spark.master': 'local[2]' });
    const builtIn = await shufflePairs(rig.spark, JOB);
    const settings = Object.entries(OFF_DEFAULT)
      .filter(([key]) => key !== without)
      .map(([key, value]) => [`spark.rss.${key}`, value] as const);
    const executors = localCluster({ executors: 1, cores: 2 });
    await rig.spark.open({ ...onShoal(rig.cluster), ...executors, ...Object.fromEntries(settings) });

    const { result, tasks, pushedBytes } = await throughShoal(rig, () => shufflePairs(rig.spark, JOB));
    expect(contents(result)).toEqual(contents(builtIn));
    const written = total(tasks, 'bytesWritten');
    expect(written).toBeGreaterThan(total(tasks, 'recordsWritten') * JOB.valueBytes);
    expect(pushedBytes / written).toBeCloseTo(copies, 1);
    // Spark starts a read only once its maps are done, so that key has nothing to govern.
    const warnings = rig.spark.process.log.match(/WARN.*rss\..*/g) ?? [];
    expect(warnings.filter((line) => !line.includes('rss.stage.end.timeout has no effect'))).toEqual([]);
  });

  it.each([true, false])('follows spark.shuffle.compress=%s', async (compress) => {
    await rig.spark.open({
      ...onShoal(rig.cluster),
      'spark.master': 'local[2]',
      'spark.shuffle.compress': compress,
    });
    const { tasks } = await throughShoal(rig, () => shufflePairs(rig.spark, JOB));
    expect(total(tasks, 'recordsRead')).toBe(total(tasks, 'recordsWritten'));
    expect(total(tasks, 'bytesWritten') < total(tasks, 'recordsWritten') * JOB.valueBytes).toBe(compress);
  });
});
