import { connect } from 'shoal';
import { expect, test } from 'vitest';
import { healed } from '../support/cluster-state.ts';
import { restartWorker, startCluster } from '../support/cluster.ts';
import { closedAfterTest, expectRows, readTexts, type Row, writeMap } from './fixture.ts';

test('a sparse shuffle of many maps reads right, when its manifests lie in two epochs', async () => {
  const cluster = await startCluster();
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'sparse' }));
  const shuffle = await app.createShuffle({ maps: 600, partitions: 900 });
  const maps = Array.from({ length: 600 }, (_, map): Row[] =>
    map % 5 === 0
      ? []
      : [
          [(map * 7) % 900, `a${map}`],
          [899, `b${map}`],
        ],
  );
  const commit = (from: number, to: number) =>
    Promise.all(maps.slice(from, to).map((rows, index) => writeMap(shuffle, from + index, rows)));
  await commit(0, 250);
  await restartWorker(cluster, 0, 'SIGTERM');
  await healed(cluster);
  await commit(250, 600);
  await expectRows(shuffle, maps);
  expect([
    await readTexts(shuffle, 7),
    await readTexts(shuffle, 35),
    await readTexts(shuffle, 7 * 128),
  ]).toEqual([['a1'], [], ['a128']]);
  expect(await readTexts(shuffle, 899, { maps: { from: 50, to: 590 } })).toHaveLength(432 + 1);
});
