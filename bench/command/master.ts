import pLimit from 'p-limit';
import { connect } from '#client/index';
import { MIB } from '#common/protocol/limits';
import { liveHeapBytes, Rig } from '../rig/rig.ts';
import { summarize } from '../runner/result.ts';
import { inRounds, type Measure } from '../runner/run.ts';
import { mebibytes } from './memory.ts';
import type { Bench } from './suite.ts';

/** Each live shuffle has this many partitions. With so many workers, each is a range with two copies. */
const PARTITIONS = 16;

/** A real master, among workers that send heartbeats and answer commands but hold no data. */
export const master: Measure<Bench> = async (bench) => {
  const { quick, signal } = bench;
  const [workers, shuffles] = quick ? [200, 200] : [2000, 10_000];
  await using rig = await Rig.start(bench, () => []);
  await rig.client.run('simulateWorkers', { master: rig.access.master, workers });
  await using app = await connect({ master: rig.access.master, name: 'shoal-bench', signal });
  const create = async (): Promise<void> =>
    (await app.createShuffle({ maps: 100, partitions: PARTITIONS, signal })).close();
  await pLimit(16).map(Array.from({ length: shuffles }), create);

  const samples = await inRounds(bench, async () => {
    const started = performance.now();
    const shuffle = await app.createShuffle({ maps: 100, partitions: 100_000, signal });
    const value = performance.now() - started;
    await shuffle.delete({ signal });
    return { value };
  });
  const among = `${workers.toLocaleString('en')} workers, ${shuffles.toLocaleString('en')} shuffles`;
  return [
    summarize(
      {
        id: 'placement',
        title: `Place 100,000 partitions: ${among}`,
        unit: 'ms',
        better: 'lower',
        target: 100,
      },
      samples,
    ),
    mebibytes('master-heap', `Master's heap: ${among}`, await liveHeapBytes(rig.master), 512 * MIB),
  ];
};
