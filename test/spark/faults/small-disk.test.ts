import { expect, onTestFinished, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { Tmpfs } from '../../support/tmpfs.ts';
import { startDriver } from '../support/fixture.ts';
import { VERSIONS } from '../support/matrix.ts';
import { onShoal } from '../support/spark-driver.ts';
import { failures } from './job.ts';

const ROWS = 53 * 1024;

test.each(VERSIONS)(
  'Spark %s runs twelve queries of 53 MiB in turn on a disk of 300 MiB',
  async (version) => {
    const disk = new Tmpfs(300);
    onTestFinished(() => disk.remove());
    const cluster = await startCluster({ workers: 0 });
    await cluster.startWorker(0, { config: { 'worker.base.dirs': disk.path } });
    const spark = await startDriver({ version, areas: ['faults'] });
    await spark.open(onShoal(cluster));
    for (let query = 0; query < 12; query++)
      expect(await spark.run('faults.Jobs.throwAwayQuery', { rows: ROWS })).toBe(ROWS);
    expect(failures(await spark.takeTasks())).toEqual([]);
  },
);
