import { beforeAll, describe, expect, test } from 'vitest';
import type { DaemonProcess } from '#daemon/local/daemon-process';
import { readMetric } from '#bench/rig/read-metric';
import { healed } from '../../support/cluster-state.ts';
import { freeze } from '../../support/cluster.ts';
import { sharedRig } from '../support/fixture.ts';
import { FULL, VERSIONS } from '../support/matrix.ts';
import type { Task } from '../support/spark-driver.ts';
import { FETCHED, PUSHED, steerAway, watchTraffic } from './daemons.ts';
import { Gate } from './gate.ts';
import { expectUndisturbed, failures, Job, MAPS, mapsRun, PARTITIONS, RECORDS, span } from './job.ts';
import { divertToNewWorkers, killAll } from './partial-loss.ts';
import { DAEMONS, executorsBecome, openSession, resetAfterEach, SLOTS } from './session.ts';

const FIRST_LOST_MAP = 3;

const FAULTS: { fault: string; inject: (worker: DaemonProcess) => unknown }[] = [
  { fault: 'killed', inject: (worker) => worker.kill() },
  ...(FULL ? [{ fault: 'frozen', inject: freeze }] : []),
];

describe.each(VERSIONS)('Spark %s', (version) => {
  const rig = sharedRig({ version, areas: ['faults'] }, DAEMONS);
  const masterCount = (name: string) => readMetric(rig.cluster.master, `shoal_master_${name}_total`);
  beforeAll(async () => {
    await openSession(rig);
    await executorsBecome(rig.spark, SLOTS);
  });
  resetAfterEach(rig);

  // The master does not give the worker up within these tests, so the client must get by on its own.
  describe.each(FAULTS)('no task fails when a worker is $fault', ({ inject }) => {
    test('during the map stage', async () => {
      const gate = new Gate('MAP', { from: MAPS / 2, afterRecords: RECORDS / 2 });
      const busiest = await watchTraffic(rig.cluster, PUSHED);
      const revives = await masterCount('revives');
      await new Job(rig.spark, { gates: [gate] }).check(async () => {
        await gate.reachedBy(SLOTS);
        await inject(await busiest());
        gate.open();
      });
      await expectUndisturbed(rig.spark);
      expect(await masterCount('revives')).toBeGreaterThan(revives);
    });

    test('between the stages', async () => {
      const job = new Job(rig.spark);
      const busiest = await watchTraffic(rig.cluster, PUSHED);
      await job.write();
      await inject(await busiest());
      await job.check();
      await expectUndisturbed(rig.spark);
    });

    test('during the reduce stage', async () => {
      const gate = new Gate('REDUCE', { afterRecords: 1 });
      const busiest = await watchTraffic(rig.cluster, FETCHED);
      await new Job(rig.spark, { gates: [gate] }).check(async () => {
        await gate.reachedBy(SLOTS);
        await inject(await busiest());
        gate.open();
      });
      await expectUndisturbed(rig.spark);
    });
  });

  test.runIf(FULL)('no task fails when the master restarts in each stage', async () => {
    const gates = [
      new Gate('MAP', { from: SLOTS, afterRecords: RECORDS / 2 }),
      new Gate('REDUCE', { from: SLOTS, afterRecords: 1 }),
    ];
    await new Job(rig.spark, { gates }).check(async () => {
      for (const gate of gates) {
        await gate.reachedBy(SLOTS);
        await rig.cluster.master.kill();
        gate.open();
        await rig.cluster.startMaster();
      }
    });
    await expectUndisturbed(rig.spark);
  });

  test.runIf(FULL)('a job that starts while the master is down waits for it', async () => {
    await rig.cluster.master.kill();
    await new Job(rig.spark).check(async () => {
      await expect.poll(() => rig.spark.run('faults.Jobs.runningTasks')).toBe(SLOTS);
      await rig.cluster.startMaster();
    });
    await expectUndisturbed(rig.spark);
  });

  describe('when every copy of some maps is lost', () => {
    beforeAll(async () => {
      await rig.cluster.master.kill('SIGTERM');
      await rig.cluster.startMaster({ config: { 'worker.timeout': '5s' } });
      await healed(rig.cluster);
    });

    /** The failures are failed fetches, all of one attempt of one stage. */
    function expectOneRoundOfFailures(tasks: readonly Task[]): void {
      const rounds = failures(tasks).map(({ stage, stageAttempt, outcome }) => [
        stage,
        stageAttempt,
        outcome,
      ]);
      expect(rounds.length).toBeGreaterThan(0);
      expect(rounds).toEqual(rounds.map(() => [rounds[0]![0], 0, 'FetchFailed']));
    }

    test('exactly those maps rerun, in one stage retry', async () => {
      const late = new Gate('MAP', { from: FIRST_LOST_MAP });
      const reading = new Gate('REDUCE', { from: PARTITIONS / 2 });
      const counted = await masterCount('maps_lost');
      await new Job(rig.spark, { gates: [late, reading] }).check(async () => {
        await late.reachedBy(SLOTS);
        const doomed = await divertToNewWorkers(rig.cluster);
        late.open();
        await reading.reachedBy(SLOTS);
        await killAll(doomed);
        reading.open();
      });

      const tasks = await rig.spark.takeTasks();
      const attempts = [0, 1].map((number) => tasks.filter(({ stageAttempt }) => stageAttempt === number));
      expect(attempts.map(mapsRun)).toEqual([span(0, MAPS), span(FIRST_LOST_MAP, MAPS)]);
      expect(attempts.flat()).toHaveLength(tasks.length);
      expectOneRoundOfFailures(tasks);
      expect((await masterCount('maps_lost')) - counted).toBe(MAPS - FIRST_LOST_MAP);
    });

    test.runIf(FULL)('a stage that reads many lost shuffles is retried once', async () => {
      const reading = new Gate('MIDDLE');
      await new Job(rig.spark, { shape: 'UNION', gates: [reading] }).check(async () => {
        await reading.reachedBy(SLOTS);
        await killAll(rig.cluster.workers.filter(({ running }) => running));
        await Promise.all([rig.cluster.startWorker(), rig.cluster.startWorker()]);
        reading.open();
      });
      expectOneRoundOfFailures(await rig.spark.takeTasks());
    });

    test.runIf(FULL)('a barrier stage reruns as a whole', async () => {
      const late = new Gate('MAP', { from: 1 });
      const reading = new Gate('REDUCE');
      const job = new Job(rig.spark, { shape: 'BARRIER', maps: SLOTS, gates: [late, reading] });
      const writers = await job.check(async () => {
        await late.reachedBy(1);
        await expect.poll(async () => mapsRun(await rig.spark.takeTasks())).toEqual([0]);
        const doomed = await divertToNewWorkers(rig.cluster);
        late.open();
        await reading.reachedBy(SLOTS);
        await killAll(doomed);
        reading.open();
      });
      expect(writers).toEqual(span(0, SLOTS).map((map) => ({ map, stageAttempt: 1, attempt: 0 })));
      expectOneRoundOfFailures(await rig.spark.takeTasks());
    });

    // Half of the middle stage has passed on what it read, and that output survives. A rerun map sends its
    // records elsewhere, so the result is right only if Spark throws that half away.
    const shapes = version.startsWith('3.')
      ? (['INDETERMINATE'] as const)
      : (['INDETERMINATE', 'RANDOM_SQL'] as const);
    test.runIf(FULL).each(shapes)('a stage that read a shuffle of shape %s is rolled back', async (shape) => {
      const late = new Gate('MAP', { from: FIRST_LOST_MAP });
      const [middle, halfway] = [new Gate('MIDDLE'), new Gate('MIDDLE', { from: PARTITIONS / 2 })];
      const writers = await new Job(rig.spark, { shape, gates: [late, middle, halfway] }).check(async () => {
        await late.reachedBy(SLOTS);
        const doomed = await divertToNewWorkers(rig.cluster);
        late.open();
        await middle.reachedBy(SLOTS);
        await steerAway(rig.cluster, 1, doomed);
        middle.open();
        await halfway.reachedBy(SLOTS);
        await killAll(doomed);
        halfway.open();
      });
      expect(writers).toEqual(span(0, PARTITIONS).map((map) => ({ map, stageAttempt: 1, attempt: 0 })));
      // When it rolls a stage back, Spark kills the tasks that it has already started for that stage.
      expectOneRoundOfFailures((await rig.spark.takeTasks()).filter((task) => task.outcome !== 'TaskKilled'));
    });
  });
});
