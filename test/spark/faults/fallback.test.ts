// A job does not fail because Shoal is away.
import { afterAll, beforeAll, describe, expect, onTestFailed, onTestFinished, test } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import type { Config } from '#daemon/local/daemon-process';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { startSecure } from '../../security/fixture.ts';
import { Authority, Secret } from '../../support/credentials.ts';
import { startCluster } from '../../support/cluster.ts';
import { waitFor } from '../../support/cluster-state.ts';
import { privateHost } from '../../support/group-cluster.ts';
import { freePort } from '../../support/ports.ts';
import { temporaryFolder } from '../../support/temporary-folder.ts';
import { Tmpfs } from '../../support/tmpfs.ts';
import { printLogs, workersMetric } from '../support/fixture.ts';
import { FULL, VERSIONS } from '../support/matrix.ts';
import { relay } from '../support/relay.ts';
import { runSql } from '../support/scenarios.ts';
import { localCluster, SparkDriver, type Task } from '../support/spark-driver.ts';
import { liveShuffles, PUSHED } from './daemons.ts';
import { Gate } from './gate.ts';
import { expectUndisturbed, failures, Job, MAPS, mapsRun, RECORDS, span } from './job.ts';
import { DAEMONS, openSession, SLOTS } from './session.ts';

const LOCAL = { 'spark.master': `local[${SLOTS}]` };
/** This is only for tests that kill the master, since a live one may take longer over a call. */
const IMPATIENT = { 'spark.rss.rpc.timeout': '8s', 'spark.rss.fetch.chunk.timeout': '3s' };

function killAll({ master, workers }: ProcessCluster): Promise<unknown> {
  return Promise.all([master, ...workers].map((daemon) => daemon.kill()));
}

describe.each(VERSIONS)('Spark %s', (version) => {
  let spark: SparkDriver;
  beforeAll(async () => {
    spark = await SparkDriver.start({ version, areas: ['faults', 'sql'] });
  });
  afterAll(() => spark.stop());

  const counters = (): Promise<Record<string, number>> => spark.run('support.Facts.counters');

  async function open(cluster: ProcessCluster, conf: Config = {}): Promise<void> {
    onTestFailed(() => printLogs(spark.process));
    onTestFinished(() => spark.close());
    await openSession({ spark, cluster }, { ...LOCAL, 'spark.rss.fallback.policy': 'auto', ...conf });
  }

  async function untilShoalTakesAJob(cluster: ProcessCluster): Promise<void> {
    const pushedByAJob = async (): Promise<number> => {
      await new Job(spark).check();
      return workersMetric(cluster, PUSHED);
    };
    await expect.poll(pushedByAJob, { timeout: 60_000 }).toBeGreaterThan(0);
  }

  test('falls back while the master is down, returns with it, and tells it the count', async () => {
    const cluster = await startCluster(DAEMONS);
    await cluster.master.kill();
    await open(cluster, IMPATIENT);
    await new Job(spark).check();
    await expectUndisturbed(spark);
    expect(await counters()).toEqual({ fallbacks: 1, 'fallbacks.unreachable': 1 });
    const lines = spark.process.log.match(/Shuffle 0 falls back .*/g);
    expect(lines).toEqual([
      expect.stringMatching(`unreachable.*cannot reach the master at ${cluster.address}`),
    ]);

    await cluster.startMaster();
    await untilShoalTakesAJob(cluster);
    const { fallbacks } = await counters();
    await spark.close();
    expect(await readMetric(cluster.master, 'shoal_master_fallbacks_total')).toBe(fallbacks);
  });

  test('falls back while there are no workers, or with `never` says so in the first line', async () => {
    const cluster = await startCluster({ workers: 0 });
    await open(cluster, { 'spark.rss.fallback.policy': 'never', 'spark.rss.register.shuffle.max.retry': 0 });
    await expect(new Job(spark).check()).rejects.toThrow(/^[^\n]*no workers/);
    await open(cluster);
    await new Job(spark).check();
    await expectUndisturbed(spark);
    expect(await counters()).toEqual({ fallbacks: 1, 'fallbacks.no_capacity': 1 });
    await cluster.startWorker(0);
    await untilShoalTakesAJob(cluster);
  });

  test('decides shuffle by shuffle under a quota', async () => {
    const cluster = await startCluster({ config: { 'rss.quota.application.shuffles': 1 } });
    await open(cluster);
    const first = new Job(spark);
    await first.check();
    const pushed = await workersMetric(cluster, PUSHED);
    await new Job(spark).check();
    expect(await counters()).toEqual({ fallbacks: 1, 'fallbacks.over_limit': 1 });
    expect([pushed > 0, await workersMetric(cluster, PUSHED)]).toEqual([true, pushed]);
  });

  test('falls back with more partitions than Shoal takes', async () => {
    await open(await startCluster({ workers: 1 }), { 'spark.sql.shuffle.partitions': 2 ** 20 + 1 });
    const { rows } = await runSql(
      spark,
      'SELECT id % 2 AS key, count(*) FROM range(0, 4, 1, 2) GROUP BY key',
    );
    expect(rows.toSorted()).toEqual(['0|2', '1|2']);
    expect(await counters()).toEqual({ fallbacks: 1, 'fallbacks.over_limit': 1 });
  });

  test('keeps the maps that had finished when the disks filled', async () => {
    const disk = new Tmpfs(100);
    onTestFinished(() => disk.remove());
    const cluster = await startCluster({ workers: 0 });
    await cluster.startWorker(0, { config: { 'worker.base.dirs': disk.path } });
    await open(cluster);
    const maps = 150;
    await new Job(spark, { maps }).check();
    expect(await counters()).toEqual({ fallbacks: 1, 'fallbacks.no_capacity': 1 });
    expect(mapsRun(await spark.takeTasks()).filter((map) => map < 10)).toEqual(span(0, 10));
  });

  const LOSSES = [
    { when: 'reducers read', stage: 'REDUCE', shape: 'PLAIN', conf: localCluster() },
    { when: 'maps write, with no task retries', stage: 'MAP', shape: 'PLAIN', conf: LOCAL },
    { when: 'reducers read, with no task retries', stage: 'REDUCE', shape: 'PLAIN', conf: LOCAL },
    { when: 'a stage reads many shuffles and writes one', stage: 'MIDDLE', shape: 'UNION', conf: LOCAL },
    { when: 'a stage reads an indeterminate one', stage: 'MIDDLE', shape: 'INDETERMINATE', conf: LOCAL },
    { when: 'a barrier stage writes', stage: 'MAP', shape: 'BARRIER', conf: localCluster() },
  ] as const;

  test.each(LOSSES.slice(0, FULL ? undefined : 2))(
    'finishes when all of Shoal is lost while $when',
    async ({ stage, shape, conf }) => {
      const cluster = await startCluster(DAEMONS);
      await open(cluster, { ...conf, ...IMPATIENT });
      const maps = shape === 'BARRIER' ? SLOTS : MAPS;
      const gate = new Gate(stage, {
        from: maps - SLOTS - (maps > SLOTS ? 2 : 0),
        afterRecords: RECORDS / 10,
      });
      await new Job(spark, { shape, maps, gates: [gate] }).check(async () => {
        await gate.reachedBy(SLOTS);
        await killAll(cluster);
        gate.open();
      });
      expect(failures(await spark.takeTasks())).toContainEqual(
        expect.objectContaining({ outcome: 'FetchFailed' }),
      );
      expect(Object.keys(await counters())).toEqual(['fallbacks', 'fallbacks.unreachable']);
    },
  );

  /** Cuts off the worker's fetch port while tasks are at the gate, until one has failed. Shoal itself stays well. */
  async function loseReads(shape: 'PLAIN' | 'INDETERMINATE' | 'MIXED', conf: Config): Promise<Task[]> {
    const [host, pushPort, fetchPort] = [privateHost(), await freePort(), await freePort()];
    const cluster = await startCluster({ ...DAEMONS, workers: 0 });
    const config = { 'advertise.host': host, 'pushserver.port': pushPort, 'fetchserver.port': fetchPort };
    await relay(host, [pushPort]);
    const fetches = await relay(host, [fetchPort]);
    await cluster.startWorker(0, { config });
    await open(cluster, { ...conf, 'spark.rss.fetch.chunk.timeout': '8s' });
    const gate = new Gate(shape === 'PLAIN' ? 'REDUCE' : 'MIDDLE', { from: 4, afterRecords: 10 });
    const tasks: Task[] = [];
    await new Job(spark, { shape, gates: [gate] }).check(async () => {
      await gate.reachedBy(SLOTS);
      fetches.cut();
      gate.open();
      await waitFor('a task to fail', async () => {
        tasks.push(...(await spark.takeTasks()));
        return failures(tasks).length === 0 && 'none has';
      });
      fetches.restore();
    });
    return [...tasks, ...(await spark.takeTasks())];
  }

  test.runIf(FULL).each(['PLAIN', 'INDETERMINATE'] as const)(
    'only tries a task again when it cannot reach a worker that the master can (%s)',
    async (shape) => {
      const tasks = await loseReads(shape, { 'spark.master': `local[${SLOTS}, 4]` });
      expect(new Set(failures(tasks).map(({ outcome }) => outcome))).toEqual(new Set(['ExceptionFailure']));
      expect(tasks.filter(({ stageAttempt }) => stageAttempt > 0)).toEqual([]);
      expect(await counters()).toEqual({});
    },
  );

  test.runIf(FULL)(
    'rolls a stage back when it gives up a determinate input beside an indeterminate one',
    async () => {
      const tasks = await loseReads('MIXED', LOCAL);
      const [{ stage }] = failures(tasks) as [Task];
      const firstPartition = tasks.filter((task) => task.stage === stage && task.partition === 0);
      expect(firstPartition.map(({ outcome }) => outcome)).toEqual(['Success', 'Success']);
    },
  );

  test('deletes what Spark released during an outage, once the master is back', async () => {
    const cluster = await startCluster(DAEMONS);
    await open(cluster, IMPATIENT);
    const released = new Job(spark);
    await released.check();
    await cluster.master.kill();
    await released.release();
    // It takes as long as the delete does to fail.
    await new Job(spark).check();
    await cluster.startMaster();
    await expect.poll(() => liveShuffles(cluster), { timeout: 60_000 }).toEqual([]);
  });

  test("a worker's certificate that is refused is an error", async () => {
    const authority = new Authority(temporaryFolder());
    const cluster = await startCluster({ workers: 0, config: authority.issue('master') });
    await cluster.startWorker(0, { config: authority.issue('worker', 'DNS:elsewhere.example') });
    await open(cluster, {
      'spark.rss.tls.ca.file': authority.file,
      'spark.rss.limit.inflight.timeout': '10s',
    });
    await expect(new Job(spark).check()).rejects.toThrow(/^[^\n]*worker [^\n]*subject alternative name/i);
    expect(await counters()).toEqual({});
  });

  test('a refused token is an error, also from a master that was away at the start', async () => {
    const { cluster } = await startSecure();
    const foreign = { 'spark.rss.auth.token': new Secret(temporaryFolder(), 'other').token('ann') };
    await expect(open(cluster, foreign)).rejects.toThrow(/^[^\n]*token/);
    await cluster.master.kill();
    await open(cluster, { ...foreign, ...IMPATIENT });
    await cluster.startMaster();
    const outcome = (): Promise<string> =>
      new Job(spark).check().then(
        () => 'it ran',
        (error: Error) => error.message,
      );
    await expect.poll(outcome, { timeout: 60_000 }).toMatch(/^[^\n]*token/);
  });

  test('with `always`, leaves Shoal alone', async () => {
    const cluster = await startCluster({ workers: 1 });
    await open(cluster, { 'spark.rss.fallback.policy': 'always' });
    await new Job(spark).check();
    expect(await counters()).toEqual({ fallbacks: 1, 'fallbacks.policy': 1 });
    expect(await workersMetric(cluster, PUSHED)).toBe(0);
  });
});
