import { connect } from 'shoal';
import { expect, test } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { Dataset } from '../support/dataset.ts';
import { askMaster } from '../support/master-client.ts';
import { closedAfterTest } from './fixture.ts';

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
