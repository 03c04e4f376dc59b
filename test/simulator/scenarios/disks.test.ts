import { expect, test } from 'vitest';
import type { Cluster } from '../cluster.ts';
import { commitMap, makeOutput, readAndCheck } from '../job.ts';
import type { Volume } from '../world/volume.ts';
import { ONE_COPY, play } from './stage.ts';

const MIB = 2 ** 20;

function healthOf(cluster: Cluster, directory = 0) {
  return cluster.reports(cluster.machines[0]!)[directory]!.health;
}

test.each<[string, Partial<Volume>, string]>([
  ['full', { full: true }, 'full'],
  ['read-only', { readOnly: true }, 'failed'],
  ['vanished', { vanished: true }, 'failed'],
  ['hung', { hung: true }, 'failed'],
  ['on a stuck device', { deviceStuck: true }, 'failed'],
])('a directory that is %s leaves service, its writers move on, and it returns', (_, fault, health) =>
  play({ directories: 2, partitions: 16, records: 300 }, async (stage) => {
    const { cluster, world, application, timed, commit, check } = stage;
    const volume = cluster.machines[0]!.volumes[0]!;
    const before = { ...volume };
    Object.assign(volume, fault);
    expect(await timed(() => commit(0))).toBeLessThan(30_000);
    await world.until('the verdict', () => healthOf(cluster) === health, 45_000);
    expect(healthOf(cluster, 1)).toBe('healthy');

    const other = await application.createShuffle({ maps: 1, partitions: 16 });
    const output = makeOutput(world.dice, 16, 300);
    expect(
      await timed(() => commitMap(other, 0, output).then(() => readAndCheck(other, [output]))),
    ).toBeLessThan(1000);
    await commit(1);
    await check();

    Object.assign(volume, before);
    await world.until('its return', () => healthOf(cluster) === 'healthy', 20_000);
  }),
);

test('a read of a hung directory fails over to the other copy', () =>
  play({ records: 200 }, async ({ shuffle, holders, timed, commitAll, check }) => {
    await commitAll();
    await shuffle.sync();
    (await holders())[0].volumes[0]!.hung = true;
    expect(await timed(check)).toBeLessThan(15_000);
  }));

test('a slow write keeps new locations off a directory until it checks healthy', () =>
  play({ workers: 1, directories: 2, partitions: 8, settings: ONE_COPY }, async (stage) => {
    const { cluster, world, client, application, shuffle, commitAll } = stage;
    const volume = cluster.machines[0]!.volumes[0]!;
    volume.writeDelayMs = 14_000;
    await commitAll();
    const syncing = shuffle.sync();
    await world.until('the verdict', () => healthOf(cluster) === 'slow', 11_000);
    await world.sleep(100);
    const { handle } = await application.createShuffle({ partitions: 8 });
    const { layout } = await client.master.call('OpenShuffle', { shuffle: handle.id });
    const stores = new Set(layout!.locations.map(({ copies }) => copies[0]!.store));
    expect([...stores]).toEqual([cluster.reports(cluster.machines[0]!)[1]!.id]);
    await syncing;
    await world.until('its return', () => healthOf(cluster) === 'healthy', 20_000);
  }));

test('a write that passes rss.flush.timeout fails its directory, and sync says so', () =>
  play(
    { workers: 1, settings: { ...ONE_COPY, 'flush.timeout': 20_000 } },
    async ({ cluster, shuffle, commitAll }) => {
      cluster.machines[0]!.volumes[0]!.writeDelayMs = 600_000;
      await commitAll();
      await expect(shuffle.sync()).rejects.toThrow(/cannot sync \/worker-0\/disk-0/);
      expect(healthOf(cluster)).toBe('failed');
    },
  ));

test.each([
  [2, 'healthy'],
  [3, 'failed'],
])('after %i failures to create a segment, the directory is %s', (failures, health) =>
  play({ workers: 1, records: 5, settings: ONE_COPY }, async ({ cluster, world, commitAll }) => {
    cluster.machines[0]!.volumes[0]!.failingCreates = failures;
    await commitAll();
    await world.sleep(40_000);
    expect(cluster.log.some((line) => line.includes('is failed')) ? 'failed' : 'healthy').toBe(health);
  }),
);

test('with the monitor off, a directory is judged only by its errors', () =>
  play({ workers: 1, settings: { 'device.monitor.enabled': false } }, async ({ cluster, world }) => {
    cluster.machines[0]!.volumes[0]!.readOnly = true;
    await world.sleep(60_000);
    expect(healthOf(cluster)).toBe('healthy');
  }));

test('a range that outgrows its disk continues elsewhere, until the whole cluster is full', () =>
  play(
    { maps: 3, records: 0, settings: { ...ONE_COPY, 'compression.codec': 'none' } },
    async (stage) => {
      const { cluster, world, application, shuffle, locations } = stage;
      for (const { volumes } of cluster.machines) volumes[0]!.drive.sizeBytes = 2.35 * MIB;
      await world.sleep(16_000);
      const output = [[0, Buffer.alloc(0.7 * MIB, 'shoal')] as const];
      await commitMap(shuffle, 0, output);
      await commitMap(shuffle, 1, output);
      expect((await locations()).length).toBeGreaterThan(1);

      const full = { code: 'NO_CAPACITY', message: expect.stringContaining('the cluster is full') };
      await expect(commitMap(shuffle, 2, [...output, ...output])).rejects.toMatchObject(full);
      await readAndCheck(shuffle, [output, output], { maps: { from: 0, to: 2 } });
      await shuffle.delete();
      await commitMap(await application.createShuffle({ partitions: 1 }), 0, output);
    },
    1,
  ));

test.each([4, 40])(
  'a verification mends damage at byte %i of a block, which only a restart would meet',
  (offset) =>
    play({ workers: 1, settings: ONE_COPY }, async ({ cluster, shuffle, commitAll, check }) => {
      const machine = cluster.machines[0]!;
      await commitAll();
      await shuffle.sync();
      const segment = machine.volumes[0]!.segments()[0]!;
      const intact = Buffer.from(segment.bytes!);
      segment.bytes![offset]! ^= 1;
      expect(await shuffle.verify()).toEqual([]);
      expect(segment.bytes!.equals(intact)).toBe(true);
      machine.process.kill();
      await cluster.startWorker(machine);
      await check();
    }),
);

test('data reaches the disk by rss.worker.flush.maxAge, and not before it has to', () =>
  play({ workers: 1, records: 5, settings: ONE_COPY }, async ({ cluster, world, commitAll, check }) => {
    const machine = cluster.machines[0]!;
    await commitAll();
    await world.sleep(28_000);
    expect(machine.volumes[0]!.shuffleFiles()).toEqual([]);
    await world.sleep(2100);
    machine.process.kill();
    await cluster.startWorker(machine);
    await check();
  }));

test("another master state's shuffles only age out, a few at a time, and a live one never does", () =>
  play(
    {
      workers: 1,
      settings: {
        ...ONE_COPY,
        'expire.nonEmptyDir.duration': 600_000,
        'expire.nonEmptyDir.cleanUp.threshold': 2,
        'expire.emptyDir.duration': 60_000,
      },
    },
    async ({ cluster, world, application, outputs, metric }) => {
      const machine = cluster.machines[0]!;
      const volume = machine.volumes[0]!;
      const fill = async (owner: typeof application) => {
        const shuffle = await owner.createShuffle({ maps: 1, partitions: 1 });
        await commitMap(shuffle, 0, outputs[0]!);
        await shuffle.sync();
        return shuffle;
      };
      await Promise.all(Array.from({ length: 5 }, () => fill(application)));
      cluster.masterProcess.kill();
      cluster.stored.clear();
      await cluster.startMaster();
      const live = await fill(await cluster.client().connect());
      expect(await metric(machine, 'copies')).toBe(7);

      await world.sleep(580_000);
      expect(await metric(machine, 'copies')).toBe(6);
      const counts = new Set<number>();
      await world.until('the sweeps', () => counts.add(volume.segments().length).has(1), 120_000, 1000);
      expect([...counts]).toEqual([6, 4, 2, 1]);
      await world.sleep(1200_000);
      await readAndCheck(live, outputs.slice(0, 1));
    },
    1,
  ));

test("a dead application's pool, files and slots are freed", () =>
  play({ records: 200 }, async ({ cluster, world, client, commit }) => {
    await commit(0);
    const slotsUsed = () => cluster.master.status().workers.map((worker) => worker.slotsUsed);
    client.process.kill();
    await world.sleep(115_000);
    expect(slotsUsed()).toEqual([1, 1]);
    await world.sleep(20_000);
    expect(slotsUsed()).toEqual([0, 0]);
    expect(cluster.machines.flatMap(({ volumes }) => volumes[0]!.shuffleFiles())).toEqual([]);
  }));
