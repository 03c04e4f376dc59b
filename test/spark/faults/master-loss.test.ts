// What becomes of a Spark application that the master has forgotten, or whose master is away.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFailed, test } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { startSecure } from '../../security/fixture.ts';
import { waitFor } from '../../support/cluster-state.ts';
import { startCluster } from '../../support/cluster.ts';
import { printLogs } from '../support/fixture.ts';
import { FULL, VERSIONS } from '../support/matrix.ts';
import { localCluster, SparkDriver, type Task } from '../support/spark-driver.ts';
import { Gate, PATIENCE_MS } from './gate.ts';
import { failures, Job, MAPS, mapsRun, RECORDS, span } from './job.ts';
import { DAEMONS, openSession, SLOTS } from './session.ts';

const SHORT_LEASE = { config: { ...DAEMONS.config, 'rss.application.timeout': '4s' } };
/** Here Spark gives a job up when one task fails. */
const LOCAL = { 'spark.master': `local[${SLOTS}]` };
/** These would hide a recovery that costs a failed task, or an attempt of the stage for each executor. */
const EXECUTORS = { ...localCluster(), 'spark.task.maxFailures': 1, 'spark.stage.maxConsecutiveAttempts': 2 };

const SETUPS = [
  { name: 'a secret and executors', secure: true, conf: EXECUTORS },
  { name: 'a secret and no executors', secure: true, conf: LOCAL },
  { name: 'no secret and executors', secure: false, conf: EXECUTORS },
  { name: 'no secret and no executors', secure: false, conf: LOCAL },
].slice(0, FULL ? undefined : 1);

async function replaceMaster(cluster: ProcessCluster): Promise<void> {
  await cluster.master.kill();
  rmSync(join(cluster.directory, 'master'), { recursive: true });
  await cluster.startMaster();
}

describe.each(VERSIONS)('Spark %s', (version) => {
  let spark: SparkDriver;
  beforeAll(async () => {
    spark = await SparkDriver.start({ version, areas: ['faults'] });
  });
  afterAll(() => spark.stop());

  async function open(cluster: ProcessCluster, conf: Config): Promise<void> {
    onTestFailed(() => printLogs(spark.process));
    await openSession({ spark, cluster }, conf);
  }

  async function pausePastLease({ master }: ProcessCluster): Promise<void> {
    const expiries = (): number => master.log.split('application expired').length;
    const before = expiries();
    process.kill(spark.process.pid, 'SIGSTOP');
    try {
      await waitFor('the application to expire', () => expiries() === before && 'it lives', PATIENCE_MS);
    } finally {
      process.kill(spark.process.pid, 'SIGCONT');
    }
  }

  test.each(SETUPS)(
    'an application that the master forgot recovers, with $name',
    async ({ secure, conf }) => {
      const secured = secure ? await startSecure(SHORT_LEASE) : undefined;
      const cluster = secured?.cluster ?? (await startCluster(SHORT_LEASE));
      await open(cluster, {
        ...conf,
        ...(secured && { 'spark.rss.auth.token': secured.secret.token('ann') }),
      });
      const earlier = new Job(spark);
      await earlier.check();

      for (const forget of [pausePastLease, replaceMaster]) {
        await forget(cluster);
        await new Job(spark).check();
        await spark.takeTasks();
        await earlier.check();
        expect(mapsRun(await spark.takeTasks())).toEqual(span(0, MAPS));
      }

      const writing = new Gate('MAP', { from: MAPS / 2, afterRecords: RECORDS / 2 });
      await new Job(spark, { gates: [writing] }).check(async () => {
        await writing.reachedBy(SLOTS);
        await pausePastLease(cluster);
        writing.open();
      });
      await spark.close();
    },
  );

  test('a token that has expired meanwhile is named as the cause', async () => {
    const { cluster, secret } = await startSecure(SHORT_LEASE);
    const file = join(cluster.directory, 'token');
    writeFileSync(file, secret.token('ann'));
    await open(cluster, { ...LOCAL, 'spark.rss.auth.token.file': file });
    writeFileSync(file, secret.token('ann', { lifeMs: -3600_000 }));
    await replaceMaster(cluster);
    await expect(new Job(spark).check()).rejects.toThrow(/token.* expired.*spark\.rss\.auth\.token/);

    writeFileSync(file, secret.token('ann'));
    await new Job(spark).check();
    await spark.close();
  });

  test('a cancelled task gives up its slot while the master is away', async () => {
    const cluster = await startCluster(DAEMONS);
    // No wait for the master can end by itself within the test.
    await open(cluster, { ...LOCAL, 'spark.rss.rpc.timeout': '1h' });
    const [writing, reading] = [
      new Gate('MAP', { afterRecords: 1 }),
      new Gate('REDUCE', { afterRecords: 1 }),
    ];
    async function cancelled(job: Job, inject?: () => Promise<void>): Promise<void> {
      const outcome = expect(job.check()).rejects.toThrow('cancelled');
      await inject?.();
      await expect.poll(() => spark.run('faults.Jobs.tasksWaitingInShoal')).toBe(SLOTS);
      await spark.run('faults.Jobs.cancel');
      await outcome;
      const ended: Task[] = [];
      await expect.poll(async () => ended.push(...failures(await spark.takeTasks()))).toBe(SLOTS);
      expect(ended).toMatchObject(Array(SLOTS).fill({ outcome: 'TaskKilled' }));
    }
    const killAt = (gate: Gate) => async () => {
      await gate.reachedBy(SLOTS);
      await Promise.all([cluster.master, ...cluster.workers].map((daemon) => daemon.kill()));
      gate.open();
    };

    await cancelled(new Job(spark, { gates: [reading] }), killAt(reading));
    await cluster.startMaster();
    await Promise.all(cluster.workers.map((_, index) => cluster.startWorker(index)));
    await cancelled(new Job(spark, { gates: [writing] }), killAt(writing));
    // These tasks wait for the driver, which cannot create their shuffle.
    await cancelled(new Job(spark));
    await cluster.startMaster();
    await spark.close();
  });
});
