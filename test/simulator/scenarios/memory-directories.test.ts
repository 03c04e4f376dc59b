import { expect, test } from 'vitest';
import { ONE_COPY, play, type Stage } from './stage.ts';

const MIXED = { options: [':disktype=MEMORY', ':disktype=HDD'] };
const CAST = { workers: [MIXED, MIXED], directories: 2 };
const COPIES = [
  ['one copy', ONE_COPY],
  ['two copies', {}],
] as const;

const diskFiles = ({ cluster }: Stage) => cluster.machines.flatMap(({ volumes }) => volumes[1]!.segments());

/** Memory directories come back empty. */
async function losePower({ cluster, world }: Stage) {
  for (const { process, volumes } of cluster.machines) {
    process.kill();
    volumes[0]!.wipe();
    volumes[1]!.losePower(world.dice);
  }
  await Promise.all(cluster.machines.map((machine) => cluster.startWorker(machine)));
}

test.each(COPIES)(
  'with %s, a shuffle that is read soon touches no disk, and a sync puts it on one',
  (_, settings) =>
    play({ ...CAST, settings }, async (stage) => {
      await stage.commitAll();
      await stage.world.sleep(10_000);
      await stage.check();
      expect(diskFiles(stage)).toEqual([]);
      await stage.shuffle.sync();
      await losePower(stage);
      await stage.check();
    }),
);

test.each(COPIES)('with %s, it reaches a disk by itself at rss.worker.flush.maxAge', (_, settings) =>
  play({ ...CAST, settings }, async (stage) => {
    await stage.commitAll();
    await stage.world.sleep(32_000);
    expect(stage.cluster.master.status().locationsShort).toBe(0);
    await losePower(stage);
    await stage.check();
  }),
);

const ALL_MEMORY = { workers: [{ options: [':disktype=MEMORY'] }, { options: [':disktype=MEMORY'] }] };

test('with no disk a sync fails and says why', () =>
  play(ALL_MEMORY, async ({ commitAll, shuffle, check }) => {
    await commitAll();
    await expect(shuffle.sync()).rejects.toThrow(/in a memory directory, and no disk has one yet/);
    await check();
  }));

test('with no disk, the object store takes its place', () =>
  play({ ...ALL_MEMORY, tier: true }, async ({ commitAll, shuffle, bucket }) => {
    await commitAll();
    await shuffle.sync();
    expect(bucket.keys()).toHaveLength(1);
  }));

test('SIGTERM to one of three workers does not stall a sync of data in memory directories', () =>
  play({ workers: [MIXED, MIXED, MIXED], directories: 2 }, async (stage) => {
    const { cluster, commitAll, holders, shuffle, timed } = stage;
    await commitAll();
    await cluster.drainWorker((await holders())[0]);
    expect(await timed(() => shuffle.sync())).toBeLessThan(5000);
  }));

test('data in a memory directory reaches a disk at rss.worker.flush.maxAge while its peer is away', () =>
  play({ workers: [MIXED, MIXED], directories: 2 }, async (stage) => {
    const { cluster, world, commitAll } = stage;
    await commitAll();
    cluster.machines[0]!.process.kill();
    await world.sleep(100_000);
    expect(cluster.machines[1]!.volumes[1]!.segments()).not.toEqual([]);
  }));

test('a cluster that is stopped in good order and rebooted keeps what was in memory directories', () =>
  play({ workers: [MIXED, MIXED], directories: 2 }, async (stage) => {
    const { cluster, commitAll } = stage;
    await commitAll();
    await Promise.all(cluster.machines.map((machine) => cluster.drainWorker(machine)));
    for (const { volumes } of cluster.machines) volumes[0]!.wipe();
    await Promise.all(cluster.machines.map((machine) => cluster.startWorker(machine)));
    expect(await stage.lostMaps()).toEqual([]);
  }));
