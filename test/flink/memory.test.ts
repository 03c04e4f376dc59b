import { test } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { inputPerTask, onShoal, subpartitions } from './support/config.ts';
import { Exchange } from './support/exchange.ts';
import { expectWhole, onEachFlink, startProcesses } from './support/fixture.ts';

onEachFlink((driver) => {
  test("shuffles ten times a TaskManager's heap, through a thousand subpartitions", async () => {
    const config = {
      ...onShoal(await startCluster()),
      ...inputPerTask('256mb'),
      'shoal.push.data.replicate': false,
      'shoal.compression.codec': 'zstd',
    };
    const flink = await startProcesses(driver(), config, { taskManagers: 1, heapMib: 96 });
    const job = new Exchange(driver(), flink, { maps: 2, reducers: 0, records: 100_000, recordBytes: 5000 });
    await job.start(subpartitions(1000));
    await expectWhole(job);
  });
});
