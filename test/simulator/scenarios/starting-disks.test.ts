import { expect, test } from 'vitest';
import type { Cluster } from '../cluster.ts';
import { commitMap, readAndCheck } from '../job.ts';
import type { Volume } from '../world/volume.ts';
import { ONE_COPY, play } from './stage.ts';

const THREE_DISKS = { workers: 1, directories: 3, partitions: 12, records: 200, settings: ONE_COPY };

async function restartWith(cluster: Cluster, fault: Partial<Volume>) {
  const machine = cluster.machines[0]!;
  const volume = machine.volumes[0]!;
  const before = { ...volume };
  await cluster.stopWorker(machine);
  Object.assign(volume, fault);
  await cluster.startWorker(machine);
  return () => Object.assign(volume, before);
}

function healthOf(cluster: Cluster) {
  return cluster.reports(cluster.machines[0]!).map(({ health }) => health);
}

test.each<[string, Partial<Volume>, RegExp]>([
  ['read-only', { readOnly: true }, /EROFS/],
  ['hung', { hung: true }, /took more than/],
  ['not mounted', { unmounted: true }, /not mounted on \/worker-0\/disk-0/],
])(
  'a worker starts without a disk that is %s, reports it, and takes it back with its data',
  (_, fault, problem) =>
    play(THREE_DISKS, async ({ cluster, world, application, shuffle, outputs, events, commitAll, check }) => {
      await commitAll();
      const doomed = await application.createShuffle({ maps: 1, partitions: 12 });
      await commitMap(doomed, 0, outputs[0]!);
      const mend = await restartWith(cluster, fault);
      await doomed.delete();
      // The event comes with the first heartbeat.
      await world.sleep(1000);
      expect(healthOf(cluster)).toEqual(['failed', 'healthy', 'healthy']);
      expect(await events(/disk-0 is failed/)).toEqual([expect.stringMatching(problem)]);
      const later = await application.createShuffle({ maps: 1, partitions: 12 });
      await commitMap(later, 0, outputs[0]!);
      await readAndCheck(later, outputs.slice(0, 1));
      expect(await shuffle.status()).toMatchObject({ pending: [] });
      const { system, volumes } = cluster.machines[0]!;
      expect([...system.nodes.keys()].filter((path) => path.includes('shoal-worker'))).toEqual([]);

      mend();
      await check();
      await world.until('its return', () => healthOf(cluster)[0] === 'healthy', 20_000);
      await application.delete();
      await world.until('its files to go', () => volumes[0]!.shuffleFiles().length === 0, 20_000);
    }),
);

test('the data on a disk that is read-only from the start is served', () =>
  play(THREE_DISKS, async ({ cluster, timed, commitAll, check }) => {
    await commitAll();
    await restartWith(cluster, { readOnly: true });
    expect(await timed(check)).toBeLessThan(2000);
  }));

test('a worker whose only disk is not mounted does not start, until a folder says that this is meant', () =>
  play({ workers: 1, settings: ONE_COPY }, async ({ cluster }) => {
    const machine = cluster.machines[0]!;
    await expect(restartWith(cluster, { unmounted: true })).rejects.toThrow(
      /not mounted on .* make an empty folder \/worker-0\/disk-0\/shoal-worker/,
    );
    machine.system.nodes.set('/worker-0/disk-0/shoal-worker', { ...machine.system.get('/') });
    await cluster.startWorker(machine);
    expect(healthOf(cluster)).toEqual(['healthy']);
  }));

test('its other disks know a bare mount point when its state folder is gone', () =>
  play(THREE_DISKS, async ({ cluster }) => {
    expect(cluster.machines[0]!.system.nodes.delete('/state/directories.json')).toBe(true);
    await restartWith(cluster, { unmounted: true });
    expect(healthOf(cluster)).toEqual(['failed', 'healthy', 'healthy']);
  }));

test.each(['EMFILE', 'ENFILE', 'ENOMEM', 'EAGAIN', 'ERR_OUT_OF_RANGE'])(
  '%s in the process condemns no disk',
  (code) =>
    play(
      { workers: 1, settings: ONE_COPY },
      async ({ cluster, world, shuffle, events, commitAll, check }) => {
        const volume = cluster.machines[0]!.volumes[0]!;
        await commitAll();
        volume.processFault = code;
        await world.sleep(200_000);
        expect(await events(/directory/)).toEqual([]);
        volume.processFault = undefined;
        await shuffle.sync();
        await check();
      },
    ),
);

test('a long queue of reads is not taken for a hung disk', () =>
  play(
    { workers: 1, records: 100, settings: { ...ONE_COPY, 'fetch.io.threads': 1 } },
    async ({ cluster, shuffle, outputs, commitAll }) => {
      await commitAll();
      await shuffle.sync();
      cluster.machines[0]!.volumes[0]!.delayMs = 4000;
      const failures: Buffer[] = [];
      cluster.data.tap = (frame) =>
        void (/hanging|took more/.test(frame.toString('latin1')) && failures.push(frame));
      const readers = await Promise.all(
        Array.from({ length: 8 }, () => cluster.client().open(shuffle.handle)),
      );
      await Promise.all(readers.map((reader) => readAndCheck(reader, outputs)));
      expect(failures).toEqual([]);
    },
    1,
  ));
