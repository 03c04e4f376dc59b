import { expect, test } from 'vitest';
import type { Shuffle } from '#client/index';
import type { Cluster } from '../cluster.ts';
import { commitMap, type Output, readAndCheck, writeAll } from '../job.ts';
import { Drive } from '../world/volume.ts';
import { LARGE, play, type Stage } from './stage.ts';

const MIB = 2 ** 20;

function driveOf(sizeMiB: number) {
  return Object.assign(new Drive(), { sizeBytes: sizeMiB * MIB });
}

function outputOf(sizeMiB: number, partitions = 1, fill = 'shoal'): Output {
  return Array.from({ length: sizeMiB * 32 }, (_, index) => [index % partitions, Buffer.alloc(32_000, fill)]);
}

async function restartAll(cluster: Cluster) {
  await Promise.all(cluster.machines.map((machine) => cluster.stopWorker(machine)));
  await Promise.all(cluster.machines.map((machine) => cluster.startWorker(machine)));
}

async function abandon(shuffle: Shuffle, output: Output) {
  const writer = shuffle.writer(0);
  await writeAll(writer, output);
  await writer.drain();
  return writer;
}

async function storedBytes({ client, world, shuffle }: Stage) {
  await world.sleep(1500);
  const report = await client.master.call('InspectShuffle', { shuffle: shuffle.handle.id });
  return [report.shuffle!.storedBytes, report.largest[0]!.bytes].map((bytes) => Math.round(bytes / MIB));
}

test.each([
  ['four directories of one worker', 1, 4],
  ['three workers', 3, 1],
])('%s that fill one file system keep every committed map through a restart', (_, workers, directories) => {
  const drive = driveOf(16);
  const cast = { workers: Array(workers).fill({ drive }), directories, maps: 40, partitions: 16, records: 0 };
  return play(
    { ...cast, settings: LARGE },
    async ({ cluster, shuffle }) => {
      const output = outputOf(1, 16);
      let committed = 0;
      const fill = async () => {
        for (; ; committed++) await commitMap(shuffle, committed, output);
      };
      await expect(fill()).rejects.toMatchObject({ code: 'NO_CAPACITY' });
      expect(committed).toBeGreaterThanOrEqual(6);
      await restartAll(cluster);
      await readAndCheck(shuffle, Array(committed).fill(output), { maps: { from: 0, to: committed } });
      expect(drive.volumes[0]!.freeBytes).toBeGreaterThan(1.6 * MIB);
    },
    1,
  );
});

test('a file system counts once in the free space, however many directories and workers share it', () =>
  play(
    { workers: Array(2).fill({ hostId: 'east', drive: driveOf(100) }), directories: 2 },
    async ({ client }) => {
      const { now } = await client.master.call('GetOverview', {});
      expect(Math.round(now!.freeBytes / MIB)).toBe(90);
    },
  ));

test('what no master claims gives way to a writer, the longest unused first', () =>
  play(
    { workers: [{ drive: driveOf(16) }], maps: 1, records: 0, settings: LARGE },
    async ({ cluster, world, application, shuffle }) => {
      await commitMap(shuffle, 0, outputOf(8));
      await world.sleep(1000);
      const newer = await application.createShuffle({ maps: 1, partitions: 1 });
      await commitMap(newer, 0, outputOf(2));
      cluster.masterProcess.kill();
      cluster.stored.clear();
      await cluster.startMaster();
      await world.sleep(60_000);
      const holds = ({ handle }: Shuffle) =>
        cluster.machines[0]!.volumes[0]!.shuffleFiles().some((path) => path.includes(`${handle.id}/`));
      expect([shuffle, newer].map(holds)).toEqual([true, true]);

      const live = await (await cluster.client().connect()).createShuffle({ maps: 1, partitions: 1 });
      await commitMap(live, 0, outputOf(8));
      await readAndCheck(live, [outputOf(8)]);
      expect([shuffle, newer].map(holds)).toEqual([false, true]);
    },
    1,
  ));

test('an aborted attempt gives its disk space to its retry, and a restart finds no damage in the holes', () =>
  play(
    { workers: [{ drive: driveOf(16) }], records: 0, settings: LARGE },
    async ({ cluster, shuffle, metric }) => {
      const outputs = [outputOf(8, 1, 'retry'), outputOf(1, 1, 'other')];
      const writer = await abandon(shuffle, outputOf(8));
      await commitMap(shuffle, 1, outputs[1]!);
      await writer.abort();
      await commitMap(shuffle, 0, outputs[0]!);
      await restartAll(cluster);
      expect(await shuffle.verify()).toEqual([]);
      expect(await metric(cluster.machines[0]!, 'damaged_batches_total')).toBe(0);
      await readAndCheck(shuffle, outputs);
    },
    1,
  ));

test('a copy that has moved gives back its space, and may move back', () =>
  play(
    {
      workers: [{ hostId: 'east' }, { hostId: 'east' }],
      maps: 1,
      partitions: 2,
      records: 0,
      settings: { ...LARGE, 'push.data.replicate': true },
    },
    async ({ cluster, world, shuffle, metric }) => {
      const output = outputOf(4, 2);
      const usedMiB = () =>
        cluster.machines.slice(0, 2).map(({ volumes }) => Math.round(1024 - volumes[0]!.freeBytes / MIB));
      await commitMap(shuffle, 0, output);
      await shuffle.sync();
      expect(usedMiB()).toEqual([4, 4]);
      const west = await cluster.addWorker(1, { hostId: 'west' });
      await world.sleep(20_000);
      expect(usedMiB()).toEqual([2, 2]);

      west.process.kill();
      await world.sleep(140_000);
      await restartAll(cluster);
      west.process.kill();
      expect(await shuffle.verify()).toEqual([]);
      expect(await metric(cluster.machines[0]!, 'damaged_batches_total')).toBe(0);
      await readAndCheck(shuffle, [output]);
    },
    1,
  ));

const QUOTAS = [{ 'quota.application.bytes': 20 * MIB }, { 'quota.partition.bytes': 10 * MIB }];

test.each(QUOTAS.flatMap((quota) => ['aborted', 'killed'].map((end) => ({ quota, end }))))(
  'an attempt that was $end counts neither against $quota nor in sizes',
  ({ quota, end }) =>
    play(
      { records: 0, settings: { ...LARGE, ...quota, 'push.data.replicate': true } },
      async (stage) => {
        const { cluster, shuffle } = stage;
        const first = cluster.client('first');
        const writer = await abandon(await first.open(shuffle.handle), outputOf(8));
        if (end === 'aborted') await writer.abort();
        else first.process.kill();
        await commitMap(shuffle, 0, outputOf(6));
        expect(await storedBytes(stage)).toEqual([12, 6]);
        await commitMap(shuffle, 1, outputOf(3));
        await restartAll(cluster);
        await stage.world.until('the top-ups', () => cluster.healed());
        expect(await storedBytes(stage)).toEqual([18, 9]);
      },
      1,
    ),
);

test('attempts that never finish cannot fill the disks past four times a quota', () =>
  play(
    { workers: 1, records: 0, settings: { ...LARGE, 'quota.application.bytes': 4 * MIB } },
    async ({ world, shuffle }) => {
      let attempts = 0;
      const flood = async () => {
        for (; attempts < 20; attempts++) {
          const writer = await abandon(shuffle, outputOf(2));
          await world.sleep(1000);
          await writer.drain();
        }
      };
      await expect(flood()).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
      expect(attempts).toBeLessThanOrEqual(10);
    },
    1,
  ));
