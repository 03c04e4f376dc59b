import { userInfo } from 'node:os';
import { describe, expect, it } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import { startCluster } from '../support/cluster.ts';
import { shoal } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { shufflePairs } from './support/scenarios.ts';
import { sharedRig } from './support/fixture.ts';
import { platformOf, VERSIONS } from './support/matrix.ts';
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
  [
    'an unknown policy',
    { 'spark.rss.fallback.policy': 'maybe' },
    ['rss.fallback.policy', 'auto, never, always'],
  ],
  [
    'another storage plugin',
    { [DATA_IO]: 'org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO' },
    [DATA_IO],
  ],
];

describe.each(VERSIONS)('Spark %s at its start', (version) => {
  const rig = sharedRig({ version, areas: ['rdd'], conf: localCluster({ executors: 1 }) });

  /** The messages of the exception and its causes, without the frames. */
  async function refusal(conf: Config): Promise<string> {
    const trace = await rig.spark.open(conf).then(
      () => expect.unreachable('the application started'),
      (error: Error) => error.message,
    );
    return trace.replace(/^\s+at .*\n/gm, '');
  }

  it("refuses to go without the master's address", async () => {
    const conf = { 'spark.shuffle.manager': 'io.shoal.spark.ShoalShuffleManager' };
    expect(await refusal(conf)).toContain('spark.rss.master.address');
  });

  it('refuses to go without the master, if it must never fall back', async () => {
    const cluster = await startCluster({ workers: 0 });
    await cluster.master.kill();
    const message = await refusal({ ...onShoal(cluster), 'spark.rss.rpc.timeout': '1s' });
    expect(message).toContain('spark.rss.master.address');
    expect(message).toContain(cluster.address);
  });

  async function loggedAtStart(conf: Config): Promise<string[]> {
    await rig.spark.close();
    const before = rig.spark.process.log.length;
    await rig.spark.open({ ...onShoal(rig.cluster), 'spark.master': 'local[2]', ...conf });
    await shufflePairs(rig.spark);
    return rig.spark.process.log.slice(before).match(/(?<= (Driver\w+|\w+Settings|Settings): ).*/g) ?? [];
  }

  it("logs one line with the console's link, and can be found by Spark's names", async () => {
    const lines = await loggedAtStart({ 'spark.app.name': 'nightly <orders>' });
    expect(lines).toEqual([expect.stringContaining(`: ${rig.cluster.master.httpUrl}/`)]);
    const id = await rig.spark.run<string>('support.Facts.applicationId');
    const list = async (what: string): Promise<unknown> => {
      const args = ['list', what, '--search', id, '--json', '--master', rig.cluster.address];
      return JSON.parse((await shoal(temporaryFolder(), args)).stdout);
    };
    const origin = { engine: `Spark ${platformOf(version).spark}`, id, user: userInfo().username };
    await expect
      .poll(() => list('applications'))
      .toMatchObject({ applications: [{ name: 'nightly <orders>', origin }] });
    const callSite: unknown = expect.stringMatching(/^flatMapToPair at Pairs.java:\d+$/);
    expect(await list('shuffles')).toMatchObject({ shuffles: [{ origin: { stage: '0', callSite } }] });
  });

  it('names each setting that has no effect, once', async () => {
    const lines = await loggedAtStart({
      'spark.shuffle.file.buffer': '1m',
      'spark.reducer.maxSizeInFlight': '96m',
      'spark.shuffle.spill.compress': false,
      'spark.shuffle.service.enabled': false,
      'spark.celeborn.client.push.replicate.enabled': true,
    });
    expect(lines.slice(0, -1)).toEqual([
      expect.stringMatching(/no effect.*: spark.reducer.maxSizeInFlight, spark.shuffle.file.buffer$/),
      expect.stringMatching(
        /spark.celeborn.client.push.replicate.enabled.*"shoal migrate --from DIR --to DIR"/,
      ),
    ]);
  });

  it("sends a job that has only Celeborn's address to the command that converts it", async () => {
    const conf = {
      'spark.shuffle.manager': 'io.shoal.spark.ShoalShuffleManager',
      'spark.celeborn.master.endpoints': rig.cluster.address,
    };
    expect(await refusal(conf)).toMatch(/^[^\n]*shoal migrate/);
  });

  it.each(MISTAKES)('refuses %s', async (_title, conf, named) => {
    const message = await refusal({ ...onShoal(rig.cluster), ...conf });
    for (const words of named) expect(message).toContain(words);
  });
});
