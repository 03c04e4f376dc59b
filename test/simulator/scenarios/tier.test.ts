import { expect, test } from 'vitest';
import { markerKey, nameObject, objectKey } from '#common/remote/object-names';
import type { Machine } from '../cluster.ts';
import { commitMap, type Output, readAndCheck } from '../job.ts';
import { Bucket } from '../world/bucket.ts';
import { LARGE, ONE_COPY, play, type Stage } from './stage.ts';

const SMALL_DISK = { options: [':capacity=8m'] };
const CRAMPED = { workers: [SMALL_DISK, SMALL_DISK, SMALL_DISK], partitions: 24, records: 0, tier: true };
const settings = { ...LARGE, 'push.data.replicate': true, 'storage.remote.cache': 32 * 2 ** 20 };

/** Each map writes 4 MiB of its own. */
function outputsOf(maps: number): Output[] {
  return Array.from({ length: maps }, (_, map) =>
    Array.from({ length: 128 }, (_, index) => [index % 24, Buffer.alloc(32_000, `${map}/${index}`)] as const),
  );
}

async function replaceWorkers({ cluster }: Stage, count = 1) {
  const running = cluster.machines.filter(({ daemon }) => daemon);
  await Promise.all(running.map((machine) => cluster.drainWorker(machine, 'FOR_GOOD')));
  for (let added = 0; added < count; added++) await cluster.addWorker();
}

const problems = async ({ client }: Stage) =>
  (await client.master.call('GetOverview', {})).problems.map(({ message }) => message);

const heldBytes = ({ volumes }: Machine) =>
  volumes[0]!.segments().reduce((total, { bytes }) => total + bytes!.length, 0);

test('a shuffle of five times the disks completes in two copies, and leaves nothing behind', () =>
  play(
    { ...CRAMPED, maps: 30, settings },
    async ({ cluster, world, bucket, shuffle, client, events }) => {
      const outputs = outputsOf(30);
      for (const [map, output] of outputs.entries()) {
        await commitMap(shuffle, map, output);
        // Lengths include holes, and would reach 80 MiB if the files, with their indexes, did not go too.
        for (const machine of cluster.machines) expect(heldBytes(machine)).toBeLessThan(40 * 2 ** 20);
      }
      await readAndCheck(shuffle, outputs);
      expect(await events(/one copy/)).toEqual([]);
      const report = await client.master.call('InspectShuffle', { shuffle: shuffle.handle.id });
      expect(report).toMatchObject({ locationsShort: 0, silentLocations: 0, emptyPartitions: 0 });
      expect(report.shuffle!.remoteBytes).toBeGreaterThan(100 * 2 ** 20);

      await shuffle.delete();
      await world.until('the objects to go', () => bucket.keys().length === 0, 10_000);
    },
    1,
  ));

test('roomy disks send nothing to the store', () =>
  play({ tier: true, workers: 3 }, async ({ world, bucket, commitAll, shuffle, check }) => {
    await commitAll();
    await shuffle.sync();
    await world.sleep(600_000);
    await check();
    expect(bucket.keys()).toEqual([]);
  }));

test('writers wait out a store that is away, and nothing is dropped meanwhile', () =>
  play(
    { ...CRAMPED, maps: 10, settings },
    async (stage) => {
      const { world, bucket, shuffle } = stage;
      const outputs = outputsOf(10);
      await world.sleep(1000);
      bucket.away = true;
      const writing = (async () => {
        for (const [map, output] of outputs.entries()) await commitMap(shuffle, map, output);
      })();
      await world.sleep(40_000);
      expect(await problems(stage)).toContainEqual(
        expect.stringMatching(/object store: .*the bucket is away/),
      );
      const { committed } = await shuffle.status();
      expect(committed).toBeLessThan(10);
      await readAndCheck(shuffle, outputs, { maps: { from: 0, to: committed } });
      bucket.away = false;
      await writing;
      await readAndCheck(shuffle, outputs);
    },
    1,
  ));

test('a hung store holds up no shuffle that is on the disks', () =>
  play({ tier: true }, async (stage) => {
    const { bucket, application, outputs, commitAll, check, timed } = stage;
    await commitAll();
    await replaceWorkers(stage, 2);
    bucket.hung = true;
    const stuck = Promise.all(Array.from({ length: 40 }, () => check()));
    const local = await application.createShuffle({ maps: 1, partitions: 1 });
    const work = () => commitMap(local, 0, outputs[0]!).then(() => readAndCheck(local, [outputs[0]!]));
    expect(await timed(work)).toBeLessThan(500);
    bucket.hung = false;
    await stuck;
  }));

test('the cluster goes to no workers and comes back, under a reader and a writer, and through a new master', () =>
  play({ tier: true, workers: 3, maps: 3, partitions: 5 }, async (stage) => {
    const { cluster, world, commit, check, shuffle } = stage;
    await Promise.all([commit(0), commit(1)]);
    await replaceWorkers(stage, 0);
    expect(cluster.master.status()).toMatchObject({ workers: [], locationsShort: 0 });
    const job = Promise.all([commit(2), check()]);
    cluster.masterProcess.kill();
    await cluster.startMaster();
    await world.sleep(30_000);
    await cluster.addWorker();
    await job;
    expect(await shuffle.verify()).toEqual([]);
  }));

test('an object that is gone or damaged costs its maps, but a store without the marker costs none', () =>
  play({ tier: true, settings: ONE_COPY }, async (stage) => {
    const { cluster, world, bucket, commitAll, check, shuffle } = stage;
    await commitAll();
    await replaceWorkers(stage);
    const contents = new Map(bucket.objects);
    bucket.objects.clear();
    await expect(check()).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(await problems(stage)).toContainEqual(expect.stringMatching(/lacks this cluster's/));
    for (const [key, bytes] of contents) bucket.objects.set(key, bytes);
    await world.sleep(6000);
    await check();

    bucket.objects.get(bucket.keys()[0]!)![60]! ^= 1;
    expect(await shuffle.verify()).toEqual([0]);
    bucket.objects.delete(bucket.keys()[0]!);
    await cluster.stopWorker(cluster.machines.at(-1)!);
    await cluster.addWorker();
    expect(await shuffle.verify()).toEqual([0, 1]);
    await commitAll();
    await check();
  }));

test('a damaged copy is mended before it moves out', () =>
  play({ tier: true }, async (stage) => {
    const { commitAll, shuffle, holders, check } = stage;
    await commitAll();
    await shuffle.sync();
    for (const [index, { volumes }] of (await holders()).entries()) {
      const { bytes } = volumes[0]!.segments()[0]!;
      bytes![bytes!.length - 2000 * (index + 1)]! ^= 1;
    }
    await replaceWorkers(stage);
    await check();
  }));

test("a sweep takes this cluster's orphans and unfinished uploads, and nothing else", () =>
  play({ tier: true }, async (stage) => {
    const { world, bucket, commitAll, shuffle, check } = stage;
    await commitAll();
    await replaceWorkers(stage);
    const { id } = shuffle.handle;
    const state = id.slice(0, 16);
    const keyOf = (stamp: number, shuffleId = id) =>
      objectKey(shuffleId, nameObject({ application: `${state}-1`, stamp }));
    const laterLeaders = keyOf(9 * 2 ** 32);
    const others = [
      keyOf(1, `${'e'.repeat(16)}-2`),
      markerKey('e'.repeat(16)),
      `${state}/notes.txt`,
      laterLeaders,
    ];
    for (const key of others) bucket.objects.set(key, Buffer.alloc(1));
    const kept = [...bucket.objects.keys()];
    for (let stamp = 1; stamp < 9; stamp++) {
      bucket.objects.set(keyOf(stamp), Buffer.alloc(1)).set(keyOf(stamp, `${state}-77`), Buffer.alloc(1));
      bucket.unfinished.set(keyOf(stamp + 10), []);
    }
    bucket.unfinished.set(laterLeaders, []);
    await world.sleep(610_000);
    expect([...bucket.objects.keys()]).toEqual(kept);
    expect([...bucket.unfinished.keys()]).toEqual([laterLeaders]);
    await check();
  }));

test('what is in the store counts towards a quota', () =>
  play(
    { ...CRAMPED, maps: 20, settings: { ...settings, 'quota.application.bytes': 48 * 2 ** 20 } },
    async ({ shuffle }) => {
      const fill = async () => {
        for (const [map, output] of outputsOf(20).entries()) await commitMap(shuffle, map, output);
      };
      await expect(fill()).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
    },
    1,
  ));

test('a disk that something else has filled is not waited for', () =>
  play({ tier: true }, async ({ cluster, world, commitAll, check, timed }) => {
    cluster.machines[0]!.volumes[0]!.full = true;
    await world.sleep(16_000);
    expect(await timed(commitAll)).toBeLessThan(3000);
    await check();
  }));

test('a worker without the tier is reported, and serves no object', () =>
  play({ tier: true }, async (stage) => {
    const { cluster, world, commitAll, check } = stage;
    await commitAll();
    await replaceWorkers(stage);
    cluster.bucket = undefined;
    await cluster.addWorker();
    await world.sleep(2000);
    expect(await problems(stage)).toEqual([
      expect.stringMatching(/rss.storage.remote is set on the master alone/),
    ]);
    await check();
  }));

test('a worker that still has the old address of the store does not upload there', () =>
  play({ tier: true, workers: 1 }, async (stage) => {
    const { cluster, world, commitAll } = stage;
    await commitAll();
    await world.sleep(1000);
    cluster.bucket = new Bucket();
    cluster.masterProcess.kill();
    await cluster.startMaster();
    await world.sleep(70_000);
    const [worker] = cluster.machines as [Machine];
    await cluster.drainWorker(worker);
    await cluster.startWorker(worker);
    await world.sleep(2000);
    await cluster.drainWorker(worker, 'FOR_GOOD');
    await cluster.addWorker();
    expect(await stage.lostMaps()).toEqual([]);
  }));

test('with the tier turned off on the master first, writers leave a full directory', () =>
  play(
    { tier: true, workers: [{ options: [':capacity=8m'] }], maps: 10, partitions: 24, settings: LARGE },
    async ({ cluster, world, shuffle, timed }) => {
      await world.sleep(1000);
      cluster.bucket = undefined;
      cluster.masterProcess.kill();
      await cluster.startMaster();
      await world.sleep(5000);
      await cluster.addWorker();
      const write = async () => {
        for (const [map, output] of outputsOf(10).entries()) await commitMap(shuffle, map, output);
      };
      expect(await timed(write)).toBeLessThan(20_000);
    },
  ));

test('data that is in an object and still on its disks counts no more towards a quota than before', () =>
  play(
    {
      tier: true,
      workers: 1,
      maps: 6,
      partitions: 24,
      settings: { ...LARGE, 'quota.application.bytes': 28 * 2 ** 20 },
    },
    async ({ cluster, world, shuffle }) => {
      const outputs = outputsOf(5);
      for (const [map, output] of outputs.slice(0, 4).entries()) await commitMap(shuffle, map, output);
      await cluster.drainWorker(cluster.machines[0]!);
      await cluster.startWorker(cluster.machines[0]!);
      await world.sleep(5000);
      await expect(commitMap(shuffle, 4, outputs[4]!)).resolves.not.toThrow();
    },
  ));
