import { statSync } from 'node:fs';
import { connect, openShuffle } from 'shoal';
import { expect, test } from 'vitest';
import { Codec } from '#common/protocol/batch';
import { segmentsOf } from '../faults/fixture.ts';
import { startCluster } from '../support/cluster.ts';
import { Dataset, mix } from '../support/dataset.ts';
import { askMaster } from '../support/master-client.ts';
import { closedAfterTest, expectRows, writeMap } from './fixture.ts';

test.each(['hash', 'sort'])(
  'batches compressed in the background keep their order and fingerprint, in %s mode',
  async (mode) => {
    const cluster = await startCluster({ workers: 1 });
    // Its records compress and do not, by turns, and some span batches.
    const data = new Dataset({ maps: 1, partitions: 3, records: 400, recordBytes: 40_000 });
    const fingerprints = [];
    for (const background of [true, false]) {
      const config = {
        'push.data.replicate': false,
        'shuffle.writer.mode': mode,
        'compression.background': background,
      };
      const shuffle = await closedAfterTest(
        await connect({ master: cluster.address, name: 'lz4', config }),
      ).createShuffle(data.dimensions);
      await data.commit(shuffle);
      await data.check(shuffle);
      const { winners } = await askMaster(cluster, (master) =>
        master.call('WatchShuffle', { shuffle: shuffle.handle.id }),
      );
      fingerprints.push(winners[0]!.fingerprint);
    }
    expect(fingerprints[0]).toBe(fingerprints[1]);
  },
);

test('zstd stores less than LZ4, and less again at a higher level, with the same fingerprint', async () => {
  const cluster = await startCluster({ workers: 1 });
  const rows = Array.from(
    { length: 20_000 },
    (_, row) => [0, `order ${mix(row) % 500} of customer ${mix(row, 1) % 50}`] as const,
  );
  const [sizes, fingerprints] = [[] as number[], new Set<string>()];
  for (const [codec, level] of [
    ['lz4', 1],
    ['zstd', 1],
    ['zstd', 19],
  ] as const) {
    const config = {
      'push.data.replicate': false,
      'compression.codec': codec,
      'compression.zstd.level': level,
    };
    const app = closedAfterTest(await connect({ master: cluster.address, name: codec, config }));
    const shuffle = await app.createShuffle({ maps: 1, partitions: 1 });
    await writeMap(shuffle, 0, rows);
    await expectRows(closedAfterTest(await openShuffle(shuffle.handle)), [rows]);
    await shuffle.sync();
    sizes.push(segmentsOf(cluster, 0, shuffle).reduce((sum, path) => sum + statSync(path).size, 0));
    const { winners } = await askMaster(cluster, (master) =>
      master.call('WatchShuffle', { shuffle: shuffle.handle.id }),
    );
    fingerprints.add(winners[0]!.fingerprint);
  }
  expect(sizes[1]).toBeLessThan(sizes[0]!);
  expect(sizes[2]).toBeLessThan(sizes[1]!);
  expect(fingerprints.size).toBe(1);
});

test('the master grants only a codec that it knows and the caller can read', async () => {
  const cluster = await startCluster({ workers: 1 });
  await askMaster(cluster, async (master) => {
    const { application } = await master.call('JoinApplication', { id: 'codecs', name: 'codecs' });
    const create = async (token: string, preferredCodec: number, features: string[]) => {
      const request = { application, token, partitions: 1, copies: 1, minCopies: 1, codec: Codec.lz4 };
      return (await master.call('CreateShuffle', { ...request, preferredCodec, features })).shape!.codec;
    };
    expect(await create('granted', Codec.zstd, ['unheard-of', 'zstd'])).toBe(Codec.zstd);
    expect(await create('unreadable', Codec.zstd, [])).toBe(Codec.lz4);
    expect(await create('unknown', 9, ['zstd'])).toBe(Codec.lz4);
  });
});
