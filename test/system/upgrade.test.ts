import { setTimeout as sleep } from 'node:timers/promises';
import * as current from 'shoal';
import { expect, onTestFinished, test } from 'vitest';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { closedAfterTest } from '../sdk/fixture.ts';
import { healed } from '../support/cluster-state.ts';
import { startCluster } from '../support/cluster.ts';
import { shoal } from '../support/command.ts';
import { Dataset } from '../support/dataset.ts';
import { askMaster } from '../support/master-client.ts';
import { buildReleased } from '../support/released.ts';

const TINY = { maps: 6, partitions: 60, records: 120, recordBytes: 20 };
const LARGE = { maps: 2, partitions: 4, records: 200, recordBytes: 20_000 };

test.each(['workers', 'master'])(
  'a released cluster is upgraded under load from both SDKs, %s first',
  async (first) => {
    const { executable, sdk } = await buildReleased();
    const cluster = await ProcessCluster.start({
      workers: 3,
      executable,
      config: { 'rss.worker.flush.queue.capacity': 32 },
    });
    onTestFinished(() => cluster.stop());
    const sdks = [(await import(sdk)) as typeof current, current];
    const kept: { data: Dataset; handle: current.ShuffleHandle }[] = [];
    const readWithBoth = async ({ data, handle }: (typeof kept)[0]) => {
      for (const { openShuffle } of sdks) {
        await using shuffle = await openShuffle(handle);
        expect(await data.check(shuffle)).toBe(data.total);
      }
    };
    let upgraded = false;
    const load = Promise.all(
      sdks.map(async ({ connect }) => {
        const app = closedAfterTest(await connect({ master: cluster.address, name: 'upgrade' }));
        for (let seed = 0; !upgraded; seed++) {
          const data = new Dataset({ ...(seed % 2 === 0 ? TINY : LARGE), seed });
          const shuffle = await app.createShuffle(data.dimensions);
          await Promise.all(Array.from({ length: data.shape.maps }, (_, map) => data.commit(shuffle, [map])));
          await readWithBoth({ data, handle: shuffle.handle });
          kept.push({ data, handle: shuffle.handle });
          await sleep(200);
        }
      }),
    );
    const steps = [0, 1, 2].map((index) => async () => {
      await cluster.workers[index]!.kill('SIGTERM');
      await cluster.startWorker(index, { executable: undefined });
    });
    steps[first === 'master' ? 'unshift' : 'push'](async () => {
      await cluster.master.kill('SIGTERM');
      await cluster.startMaster({ executable: undefined });
    });
    const upgrade = async () => {
      for (const step of [...steps, async () => {}]) {
        const before = kept.length;
        await expect.poll(() => kept.length).toBeGreaterThan(before + 3);
        await step();
        await healed(cluster);
      }
    };
    await Promise.all([load, upgrade().finally(() => (upgraded = true))]);

    // Each record must be in a second copy too, whichever release wrote or repaired that.
    await cluster.workers[0]!.kill();
    for (const one of kept) await readWithBoth(one);
  },
);

test('a released master opens a store with origins, and drops only those of the records that it rewrites', async () => {
  const { executable } = await buildReleased();
  const cluster = await startCluster({ workers: 1 });
  const join = async (id: string) =>
    closedAfterTest(
      await current.connect({ master: cluster.address, id, name: id, origin: { id: `engine's ${id}` } }),
    );
  const app = await join('untouched');
  await app.createShuffle({ partitions: 1, origin: { stage: '1' } });
  await join('rewritten');

  await cluster.master.kill('SIGTERM');
  await cluster.startMaster({ executable });
  expect((await join('rewritten')).consoleUrl).toBeUndefined();
  await app.createShuffle({ partitions: 1, origin: { stage: '2' } });
  const listed = await shoal(cluster.directory, ['list', 'applications', '--master', cluster.address]);
  expect(listed.stdout).toMatch(/\nuntouched .* 0 +- +- +-\n/);

  await cluster.master.kill('SIGTERM');
  await cluster.startMaster({ executable: undefined });
  await askMaster(cluster, async (master) => {
    const { applications } = await master.call('ListApplications', {});
    expect(applications.map(({ origin }) => origin?.id)).toEqual([undefined, "engine's untouched"]);
    const { shuffles } = await master.call('ListShuffleStatuses', {});
    expect(shuffles.map(({ origin }) => origin?.stage)).toEqual([undefined, '1']);
  });
});
