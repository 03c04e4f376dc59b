import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { connect } from 'shoal';
import { expect, it } from 'vitest';
import { restartWorker } from '../support/cluster.ts';
import { emptied, healed, masterStatus } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import { shufflesFolder } from '../support/store-files.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { reusedCluster, segmentsOf, writtenShuffle } from './fixture.ts';

const cluster = reusedCluster({ workers: 2, config: { 'rss.disk.check.interval': '100ms' } });
const data = new Dataset();

it("a dead application's memory, files and slots are freed", async () => {
  const application = await connect({ master: cluster().address, name: 'dying', ttlMs: 3000 });
  const shuffle = await application.createShuffle({ maps: 3, partitions: 8 });
  await data.commit(shuffle, [0]);
  await shuffle.sync();
  await data.commit(shuffle, [1]);
  expect(segmentsOf(cluster(), 0, shuffle)).toHaveLength(1);
  expect((await masterStatus(cluster())).workers[0]!.slotsUsed).toBeGreaterThan(0);
  await shuffle.close();
  await application.close();
  await emptied(cluster());
  expect((await masterStatus(cluster())).applications).toEqual([]);
});

it('a worker removes what was deleted while it was down, and nothing else', async () => {
  const [kept, deleted, shared] = [
    await writtenShuffle(cluster(), data),
    await writtenShuffle(cluster(), data),
    await writtenShuffle(cluster(), data),
  ];
  for (const shuffle of [kept, deleted, shared]) await shuffle.sync();
  await cluster().workers[0]!.kill();
  await deleted.delete();
  await shared.delete();

  const base = cluster().workerDirectories(0)[0]!;
  const shuffles = shufflesFolder(base);
  const foreign = [
    join(base, 'notes.txt'),
    join(base, deleted.handle.id, '000000-00000000.segment'),
    join(base, 'shoal-worker', 'notes.txt'),
    join(shuffles, 'backup', 'notes.txt'),
    join(shuffles, shared.handle.id, 'notes.txt'),
    // Named like a shuffle of this master, but a file.
    join(shuffles, shared.handle.id.replace(/\d+$/, '1000')),
  ];
  for (const path of foreign) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, 'not made by Shoal');
  }
  await cluster().startWorker(0);

  await expect.poll(() => existsSync(join(shuffles, deleted.handle.id))).toBe(false);
  await expect.poll(() => segmentsOf(cluster(), 0, shared)).toEqual([]);
  await healed(cluster());
  for (const path of foreign) expect(readFileSync(path, 'utf8')).toBe('not made by Shoal');
  await cluster().workers[1]!.kill();
  expect(await data.check(kept)).toBe(data.total);
});

it('a master with an empty store has nothing deleted, so the right store still finds its data', async () => {
  const first = await connect({ master: cluster().address, name: 'owner' });
  const shuffle = await first.createShuffle({ name: 'kept', maps: 3, partitions: 8 });
  await data.commit(shuffle);
  await shuffle.sync();
  await shuffle.close();
  await first.close();
  const segments = (): string[] => [0, 1].flatMap((worker) => segmentsOf(cluster(), worker, shuffle));
  const before = segments();

  await cluster().master.kill();
  await cluster().startMaster({ config: { 'master.storage.dir': temporaryFolder() } });
  // One worker meets the empty master as it runs, and the other as it starts.
  await restartWorker(cluster(), 0);
  await healed(cluster());
  // Enough shuffles to pass the old one's counter.
  await using stranger = await connect({ master: cluster().address, name: 'stranger' });
  for (let left = Number(shuffle.handle.id.split('-')[1]); left > 0; left--) {
    await (await stranger.createShuffle({ maps: 1, partitions: 8 })).delete();
  }
  await stranger.delete();
  expect(segments()).toEqual(before);

  await cluster().master.kill();
  await cluster().startMaster();
  await using owner = await connect({ master: cluster().address, name: 'owner', id: first.id });
  const found = await owner.createShuffle({ name: 'kept', maps: 3, partitions: 8 });
  expect(await data.check(found)).toBe(data.total);
  await owner.delete();
});
