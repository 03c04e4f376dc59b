import { connect } from 'shoal';
import { expect, test } from 'vitest';
import { hiddenSkew, HOT_KEY, REPORTING } from '../operating/skew-fixture.ts';
import { closedAfterTest, readRecords } from '../sdk/fixture.ts';
import { restartWorker, startCluster } from '../support/cluster.ts';
import { askMaster } from '../support/master-client.ts';
import { buildReleased } from '../support/released.ts';

test('a released worker takes keys and tells stored bytes, and the rest once it is upgraded', async () => {
  const { executable } = await buildReleased();
  const cluster = await startCluster({ workers: 0 });
  await cluster.startWorker(0, { executable });
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'upgrade', config: REPORTING }));
  const shuffle = await hiddenSkew(app);
  expect(await readRecords(shuffle)).toHaveLength(8000 + 17_600 + 10_000);
  const request = { shuffle: shuffle.handle.id };
  await askMaster(cluster, async (master) => {
    const before = await master.call('InspectShuffle', request);
    expect(before).toMatchObject({
      skew: { measure: 'bytes', partition: 6 },
      uncountedLocations: before.locations,
    });

    await shuffle.sync();
    await restartWorker(cluster, 0, 'SIGKILL');
    await expect
      .poll(() => master.call('InspectShuffle', request))
      .toMatchObject({ skew: { measure: 'records', partition: 5, ratio: 18.6 }, uncountedLocations: 0 });
    expect((await master.call('ListHeavyKeys', request)).keys[0]!.key).toBe(HOT_KEY);
  });
});
