// Separate JobManager and TaskManager processes. This file is also the short tier.
import { expect, test } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { emptied } from '../support/cluster-state.ts';
import { onShoal, restarts } from './support/config.ts';
import { Exchange, total } from './support/exchange.ts';
import { expectWhole, onEachFlink, startProcesses } from './support/fixture.ts';

onEachFlink((driver) => {
  test('reruns no map when every TaskManager that ran one is killed, and a worker too', async () => {
    const shoal = await startCluster({ workers: 3 });
    const flink = await startProcesses(driver(), onShoal(shoal), { taskManagers: 1 });
    const plan = { edge: 'hash', maps: 4, records: 50_000 } as const;
    const job = new Exchange(driver(), flink, plan);
    const [write, reduce] = [job.hold('writing'), job.hold('reduce')];
    await job.start(restarts(2));

    await job.reached('writing', 2);
    await shoal.workers[0]!.kill();
    write();
    await job.reached('reduce', 2);
    await flink.taskManagers[0]!.kill();
    flink.startTaskManager();
    await shoal.startWorker(0);
    reduce();

    const sums = await expectWhole(job);
    expect(job.runs('map')).toHaveLength(4);
    expect(job.runs('reduce')).toHaveLength(4);
    await emptied(shoal);
    const own = await new Exchange(driver(), await driver().miniCluster({}), plan).run();
    expect(total(sums)).toEqual(total(own));
  });
});
