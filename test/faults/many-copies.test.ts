import { connect } from 'shoal';
import { expect, it } from 'vitest';
import { closedAfterTest, readTexts, writeMap } from '../sdk/fixture.ts';
import { restartMaster, startCluster } from '../support/cluster.ts';
import { emptied, healed } from '../support/cluster-state.ts';

it('welcomes a worker back in pages, and loses or keeps nothing that it should not', async () => {
  const cluster = await startCluster();
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'many' }));
  // Each worker gets 3,200 copies.
  const shuffles = await Promise.all(
    Array.from({ length: 400 }, () => app.createShuffle({ maps: 1, partitions: 8 })),
  );
  const written = shuffles.filter((_, index) => index % 57 === 0);
  for (const shuffle of written) await writeMap(shuffle, 0, [[7, shuffle.handle.id]]);
  await written[0]!.sync();
  await cluster.workers[0]!.kill('SIGTERM');
  await written.shift()!.delete();
  await restartMaster(cluster);

  const deleting = Promise.all(
    shuffles.filter((_, index) => index % 57 === 1).map((shuffle) => shuffle.delete()),
  );
  await cluster.startWorker(0);
  await deleting;
  await cluster.workers[1]!.kill();
  for (const shuffle of written) expect(await readTexts(shuffle)).toEqual([shuffle.handle.id]);
  await cluster.startWorker(1);
  await app.delete();
  await healed(cluster);
  await emptied(cluster);
});
