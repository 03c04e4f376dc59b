import { describe, expect, test } from 'vitest';
import { startGroup } from '../../ha/fixture.ts';
import { freeze } from '../../support/cluster.ts';
import { emptied, masterStatus } from '../../support/cluster-state.ts';
import { startDriver } from '../support/fixture.ts';
import { FULL, VERSIONS } from '../support/matrix.ts';
import { localCluster, onShoal } from '../support/spark-driver.ts';
import { Gate } from './gate.ts';
import { expectUndisturbed, Job, RECORDS } from './job.ts';
import { SLOTS } from './session.ts';

describe.each(VERSIONS)('Spark %s, told of one master of three', (version) => {
  test('fails no task when leaders are killed and frozen', async () => {
    const conf = localCluster(FULL ? {} : { executors: 1, cores: SLOTS });
    const [group, spark] = await Promise.all([
      startGroup({ workers: 3 }),
      startDriver({ version, areas: ['faults'], conf }),
    ]);
    const first = await group.settled();
    await spark.open(onShoal({ address: group.addressOf(first) }));
    // Executors that start only now must hear of the others from the driver.
    await group.masters[first]!.kill();

    const writing = new Gate('MAP', { from: SLOTS, afterRecords: RECORDS / 2 });
    await new Job(spark, { gates: [writing] }).check(async () => {
      await writing.reachedBy(SLOTS);
      await group.startMaster(first);
      // The maps then need a revive, which only the next leader can give.
      const leader = await group.leader();
      const thaw = freeze(leader);
      await group.workers[0]!.kill();
      writing.open();
      await group.settled(group.masters.indexOf(leader));
      thaw();
    });
    await expectUndisturbed(spark);
    expect((await masterStatus(group)).shuffles).toBe(1);
    await group.startWorker(0);
    await spark.close();
    await emptied(group);
  });
});
