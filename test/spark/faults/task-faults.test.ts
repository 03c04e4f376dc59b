import { beforeAll, describe, expect, test } from 'vitest';
import { sharedRig } from '../support/fixture.ts';
import { FULL, VERSIONS } from '../support/matrix.ts';
import type { Task } from '../support/spark-driver.ts';
import { PUSHED, watchTraffic } from './daemons.ts';
import { Gate } from './gate.ts';
import { failures, Job, MAPS, mapsRun, PARTITIONS, RECORDS, span } from './job.ts';
import { DAEMONS, executorsBecome, openSession, resetAfterEach, SLOTS } from './session.ts';

const PLANNED = { outcome: 'ExceptionFailure', error: expect.stringContaining('a planned failure') };

describe.runIf(FULL).each(VERSIONS)('Spark %s', (version) => {
  const rig = sharedRig({ version, areas: ['faults'] }, DAEMONS);
  resetAfterEach(rig);

  describe('with retries', () => {
    beforeAll(async () => {
      await openSession(rig);
      await executorsBecome(rig.spark, SLOTS);
    });

    test('what a failed map had pushed is not read', async () => {
      const gate = new Gate('MAP', { afterRecords: RECORDS / 2, fail: true });
      const pushed = await watchTraffic(rig.cluster, PUSHED);
      const writers = await new Job(rig.spark, { gates: [gate] }).check(async () => {
        await gate.reachedBy(SLOTS);
        await pushed();
        gate.open();
      });
      expect(writers).toEqual(span(0, MAPS).map((map) => ({ map, stageAttempt: 0, attempt: 1 })));
      expect(failures(await rig.spark.takeTasks())).toMatchObject(Array(MAPS).fill(PLANNED));
    });

    test('a reducer that fails in mid-partition reads it all again', async () => {
      const gate = new Gate('REDUCE', { afterRecords: 100, fail: true });
      gate.open();
      await new Job(rig.spark, { gates: [gate] }).check();
      const tasks = await rig.spark.takeTasks();
      expect(failures(tasks)).toMatchObject(Array(PARTITIONS).fill(PLANNED));
      expect(mapsRun(tasks)).toEqual(span(0, MAPS));
    });

    test('a barrier stage that fails is read from its second attempt alone', async () => {
      const gate = new Gate('MAP', { from: 1, afterRecords: RECORDS / 2, fail: true });
      const writers = await new Job(rig.spark, { shape: 'BARRIER', maps: SLOTS, gates: [gate] }).check(
        async () => {
          await gate.reachedBy(1);
          await expect.poll(async () => mapsRun(await rig.spark.takeTasks())).toEqual([0]);
          gate.open();
        },
      );
      expect(writers).toEqual(span(0, SLOTS).map((map) => ({ map, stageAttempt: 1, attempt: 0 })));
      expect(failures(await rig.spark.takeTasks())).toMatchObject([PLANNED]);
    });

    test('no map reruns when executors are killed in each stage', async () => {
      const gates = [
        new Gate('MAP', { from: MAPS / 2, afterRecords: RECORDS / 2 }),
        new Gate('REDUCE', { afterRecords: 1 }),
      ];
      await new Job(rig.spark, { gates }).check(async () => {
        for (const gate of gates) {
          // Killing them all is sure to kill the writers of the finished maps.
          for (const pid of await gate.reachedBy(SLOTS)) process.kill(pid, 'SIGKILL');
          await gate.reachedBy(2 * SLOTS);
          gate.open();
        }
      });
      const tasks = await rig.spark.takeTasks();
      expect(mapsRun(tasks)).toEqual(span(0, MAPS));
      const outcomes = failures(tasks).map(({ outcome }) => outcome);
      expect(new Set(outcomes)).toEqual(new Set(['ExecutorLostFailure']));
    });
  });

  test('with speculation, every reducer reads the same one of two attempts', async () => {
    await rig.spark.close();
    await openSession(rig, {
      'spark.master': await rig.spark.run<string>('faults.TwoHosts.start'),
      'spark.speculation': true,
      // Only the last task of a stage can be doubled.
      'spark.speculation.quantile': (MAPS - 1) / MAPS,
      'spark.speculation.efficiency.enabled': false,
    });
    await executorsBecome(rig.spark, SLOTS);

    // Both attempts hand over every record, and then race to finish.
    const gate = new Gate('MAP', { to: 1, afterRecords: RECORDS });
    const writers = await new Job(rig.spark, { gates: [gate] }).check(async () => {
      await gate.reachedBy(2);
      gate.open();
    });
    expect(writers.map(({ map }) => map)).toEqual(span(0, MAPS));

    const twins: Task[] = [];
    await expect
      .poll(async () => {
        const tasks = await rig.spark.takeTasks();
        twins.push(...tasks.filter(({ type, partition }) => type === 'ShuffleMapTask' && partition === 0));
        return twins.map(({ speculative }) => speculative).sort();
      })
      .toEqual([false, true]);
    expect(twins.find(({ attempt }) => attempt === writers[0]!.attempt)?.outcome).toBe('Success');
    for (const { outcome } of twins) expect(outcome).toMatch(/^(Success|TaskKilled)$/);
  });
});
