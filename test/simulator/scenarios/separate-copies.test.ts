import { expect, test } from 'vitest';
import type { Site } from '../cluster.ts';
import { commitMap, readAndCheck } from '../job.ts';
import { play, type Stage } from './stage.ts';

const HOSTS: Site[] = [{ hostId: 'east' }, { hostId: 'east' }, { hostId: 'west' }];
const RACKS: Site[] = [{ rack: 'east' }, { rack: 'east' }, { rack: 'west' }];

function decommission({ cluster }: Stage, force = false) {
  return cluster.client('operator').master.call('Decommission', { worker: 'worker-0', force });
}

test.each([
  ['host', HOSTS],
  ['rack', RACKS],
])(
  'data written while the other %s was away survives the loss of its own, soon after that one returns',
  (_, workers) =>
    play({ workers, partitions: 12 }, async ({ cluster, world, commitAll, check }) => {
      const west = cluster.machines[2]!;
      await cluster.stopWorker(west);
      await commitAll();
      await cluster.startWorker(west);
      await world.sleep(5000);
      expect(cluster.master.status().locationsShort).toBe(0);
      for (const east of cluster.machines.slice(0, 2)) east.process.kill();
      await check();
    }),
);

test('a shuffle that is still being written moves apart too', () =>
  play({ workers: HOSTS, partitions: 12 }, async ({ cluster, world, commit, check }) => {
    const west = cluster.machines[2]!;
    await cluster.stopWorker(west);
    await commit(0);
    await cluster.startWorker(west);
    await world.sleep(15_000);
    await commit(1);
    for (const east of cluster.machines.slice(0, 2)) east.process.kill();
    await check();
  }));

test('copies on one host stay where they are, and do not count as short, while there is no other', () =>
  play(
    { workers: Array<Site>(3).fill({ hostId: 'east' }) },
    async ({ cluster, world, commitAll, locations }) => {
      await commitAll();
      const before = await locations();
      await world.sleep(60_000);
      expect(await locations()).toEqual(before);
      expect(cluster.master.status().locationsShort).toBe(0);
    },
  ));

test('the decommission of one of two workers waits and says why, until a third can take its copies', () =>
  play({ partitions: 8 }, async (stage) => {
    const { cluster, world, application, outputs, commitAll, check } = stage;
    await commitAll();
    await decommission(stage);
    await world.sleep(60_000);
    expect(await decommission(stage)).toMatchObject({
      done: false,
      copiesLeft: 8,
      blockedBy: expect.stringContaining('would be left with one copy'),
    });

    // What is written meanwhile has two copies as well.
    const later = await application.createShuffle({ maps: 1, partitions: 8 });
    await commitMap(later, 0, outputs[0]!);
    expect((await decommission(stage)).copiesLeft).toBe(16);

    await cluster.addWorker();
    await world.until('the worker to exit', () => !cluster.machines[0]!.process.alive, 20_000);
    cluster.machines[1]!.process.kill();
    await check();
    await readAndCheck(later, outputs.slice(0, 1));
  }));

test('a worker that waits to leave is topped up after a restart, so it still covers the other', () =>
  play({}, async (stage) => {
    const { cluster, world, commitAll, check } = stage;
    await commitAll();
    await decommission(stage);
    cluster.machines[0]!.process.kill();
    await cluster.startWorker(cluster.machines[0]!);
    await world.sleep(5000);
    cluster.machines[1]!.process.kill();
    await check();
  }));

test('a forced decommission leaves one copy, also through a restart of the master', () =>
  play({}, async (stage) => {
    const { cluster, world, commitAll, check } = stage;
    await commitAll();
    await decommission(stage, true);
    cluster.masterProcess.kill();
    await cluster.startMaster();
    await world.until('the worker to exit', () => !cluster.machines[0]!.process.alive, 20_000);
    await check();
  }));

test('damage that nobody reads is found and mended in the background', () =>
  play({ records: 200 }, async ({ cluster, world, shuffle, metric, commitAll, check }) => {
    await commitAll();
    await shuffle.sync();
    const [damaged, other] = cluster.machines;
    const { bytes } = damaged!.volumes[0]!.segments()[0]!;
    bytes![bytes!.length >> 1]! ^= 1;
    await world.sleep(660_000);
    expect(await metric(damaged!, 'damaged_batches_total')).toBe(1);
    other!.process.kill();
    await check();
  }));

test('the background scrub keeps to its rate, and a verification does not wait for it', () =>
  play(
    { records: 200, settings: { 'worker.scrub.interval': 1000, 'worker.scrub.rate': 2000 } },
    async ({ cluster, world, shuffle, metric, timed, commitAll }) => {
      await commitAll();
      await shuffle.sync();
      await world.sleep(300_000);
      const scrubbed = await metric(cluster.machines[0]!, 'scrubbed_bytes_total');
      expect(scrubbed).toBeGreaterThan(0);
      expect(scrubbed).toBeLessThan(300 * 2000);
      expect(await timed(() => shuffle.verify())).toBeLessThan(1000);
    },
  ));
