// Costs are counted in requests here, which no noise can change.
import { expect, test, vi } from 'vitest';
import { FrameType } from '#common/data/frame';
import { Repairer } from '#master/healing/repairer';
import { ONE_COPY, play } from './stage.ts';

test('a read of many partitions in three epochs opens one cursor for each location', () =>
  play(
    { workers: 1, maps: 3, partitions: 200, records: 400, settings: ONE_COPY },
    async ({ cluster, shuffle, commit, check, locations }) => {
      for (const map of [0, 1, 2]) {
        const failed = map === 0 ? [] : (await locations()).filter(({ epoch }) => epoch === map);
        await cluster.client('observer').master.call('Revive', { shuffle: shuffle.handle.id, failed });
        await commit(map);
      }
      let fetches = 0;
      cluster.data.tap = (frame) => void (fetches += Number(frame.readUInt32LE(0) === FrameType.fetch));
      await check();
      expect([fetches, (await locations()).length]).toEqual([12, 12]);
    },
  ));

test("a worker's registration outdates only the layouts that name it, and an idle master looks at no location", () =>
  play({ workers: 3 }, async ({ cluster, world, shuffle, commitAll, holders }) => {
    await commitAll();
    const version = async () =>
      (await cluster.client('observer').master.call('OpenShuffle', { shuffle: shuffle.handle.id })).layout!
        .version;
    const [before, own] = [await version(), await holders()];
    const restart = async (machine: (typeof own)[0]) => {
      machine.process.kill();
      await cluster.startWorker(machine);
      await world.sleep(10_000);
    };
    await restart(cluster.machines.find((one) => !own.includes(one))!);
    expect(await version()).toBe(before);
    await restart(own[0]);
    expect(await version()).toBeGreaterThan(before);

    using looks = vi.spyOn(Repairer.prototype, 'needsRepair');
    await world.sleep(30_000);
    expect(looks).not.toHaveBeenCalled();
  }));

test('a cluster whose index memory is used up refuses maps by that name, and keeps those that it has', () =>
  play(
    { workers: 1, maps: 100, records: 2, settings: { ...ONE_COPY, 'worker.index.memory': 4000 } },
    async ({ commit, check }) => {
      let committed = 0;
      const filling = async () => {
        for (; ; committed++) await commit(committed);
      };
      await expect(filling()).rejects.toMatchObject({
        code: 'NO_CAPACITY',
        message: expect.stringContaining('rss.worker.index.memory'),
      });
      expect(committed).toBeGreaterThan(10);
      await check({ maps: { from: 0, to: committed } });
    },
  ));
