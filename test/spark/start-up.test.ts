import { describe, expect, it } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import { startCluster } from '../support/cluster.ts';
import { sharedRig } from './support/fixture.ts';
import { VERSIONS } from './support/matrix.ts';
import { localCluster, onShoal } from './support/spark-driver.ts';

const DATA_IO = 'spark.shuffle.sort.io.plugin.class';

const MISTAKES: [title: string, conf: Config, named: string[]][] = [
  ['a malformed size', { 'spark.rss.push.data.buffer.size': 'lots' }, ['rss.push.data.buffer.size', 'lots']],
  [
    'an unknown choice',
    { 'spark.rss.shuffle.writer.mode': 'heap' },
    ['rss.shuffle.writer.mode', 'heap', 'hash'],
  ],
  ['a duration with no unit', { 'spark.rss.rpc.timeout': 60 }, ['rss.rpc.timeout']],
  ['too little memory for its buffers', { 'spark.rss.push.memory': '64k' }, ['rss.push.memory']],
  [
    'two copies at least, without replication',
    { 'spark.rss.push.data.minCopies': 2, 'spark.rss.push.data.replicate': false },
    ['rss.push.data.minCopies', 'rss.push.data.replicate'],
  ],
  [
    'the old fetch protocol',
    { 'spark.shuffle.useOldFetchProtocol': true },
    ['spark.shuffle.useOldFetchProtocol'],
  ],
  ['an unknown policy', { 'spark.rss.fallback.policy': 'maybe' }, ['rss.fallback.policy', 'auto, never, always']],
  [
    'another storage plugin',
    { [DATA_IO]: 'org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO' },
    [DATA_IO],
  ],
];

describe.each(VERSIONS)('Spark %s refuses to start, and says what to change', (version) => {
  const rig = sharedRig({ version, areas: [], conf: localCluster({ executors: 1 }) });

  /** The messages of the exception and its causes, without the frames. */
  async function refusal(conf: Config): Promise<string> {
    const trace = await rig.spark.open(conf).then(
      () => expect.unreachable('the application started'),
      (error: Error) => error.message,
    );
    return trace.replace(/^\s+at .*\n/gm, '');
  }

  it("without the master's address", async () => {
    const conf = { 'spark.shuffle.manager': 'io.shoal.spark.ShoalShuffleManager' };
    expect(await refusal(conf)).toContain('spark.rss.master.address');
  });

  it('when the master is down', async () => {
    const cluster = await startCluster({ workers: 0 });
    await cluster.master.kill();
    const message = await refusal({ ...onShoal(cluster), 'spark.rss.rpc.timeout': '1s' });
    expect(message).toContain('spark.rss.master.address');
    expect(message).toContain(cluster.address);
  });

  it.each(MISTAKES)('with %s', async (_title, conf, named) => {
    const message = await refusal({ ...onShoal(rig.cluster), ...conf });
    for (const words of named) expect(message).toContain(words);
  });
});
