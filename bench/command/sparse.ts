import { sum } from '#common/collections';
import { KIB } from '#common/protocol/limits';
import { readMetric } from '../rig/read-metric.ts';
import { liveHeapBytes, Rig } from '../rig/rig.ts';
import { workloadOf } from '../rig/workload.ts';
import { spreadOf, summarize } from '../runner/result.ts';
import type { Measure } from '../runner/run.ts';
import type { Bench } from './suite.ts';

type Costs = Record<'master' | 'worker' | 'stored' | 'firstMs' | 'firstKib' | 'readMs' | 'readKib', number>;

/** Each map writes one record, so there are as many non-empty pairs whatever the number of partitions. */
async function costsOf(bench: Bench, maps: number, partitions: number): Promise<Costs> {
  await using rig = await Rig.start(bench);
  const [workload, worker] = [
    workloadOf(0, { maps, partitions, recordsPerMap: 1, recordBytes: 64 }),
    rig.workers[0]!,
  ];
  const heaps = (): Promise<number[]> => Promise.all([rig.master, worker].map(liveHeapBytes));
  const before = await heaps();
  return await rig.withShuffle(workload, {}, async (target) => {
    await rig.client.run('push', { target, workload });
    const [first, ...later] = await rig.client.run('fetchEach', { target, workload });
    const [ofMaster, ofWorker] = (await heaps()).map((bytes, index) => (bytes - before[index]!) / maps);
    bench.progress.advance(1 / 2);
    return {
      master: ofMaster!,
      worker: ofWorker!,
      stored: (await readMetric(worker, 'shoal_worker_pushed_bytes_total')) / maps,
      firstMs: first!.seconds * 1000,
      firstKib: first!.bytes / KIB,
      readMs: (sum(later, ({ seconds }) => seconds) * 1000) / later.length,
      readKib: spreadOf(later.map(({ bytes }) => bytes / KIB))?.median ?? NaN,
    };
  });
}

/** The same records in 10,000 partitions and in 100, which have a hundredth of the empty pairs. */
export const sparse: Measure<Bench> = async (bench) => {
  const [maps, partitions] = bench.quick ? [1000, 500] : [100_000, 10_000];
  const [narrow, wide] = [
    await costsOf(bench, maps, partitions / 100),
    await costsOf(bench, maps, partitions),
  ];
  const shape = `${maps.toLocaleString('en')} x ${partitions.toLocaleString('en')}`;
  const growth = (name: keyof Costs, title: string): ReturnType<typeof summarize> =>
    summarize(
      {
        id: `sparse-${name}`,
        title: `${shape}: ${title}`,
        unit: 'B',
        better: 'lower',
        against: 'a hundredth',
        target: 1.2,
      },
      [{ value: wide[name], baseline: narrow[name] }],
    );
  const cost = (name: keyof Costs, title: string, unit: string): ReturnType<typeof summarize> =>
    summarize({ id: `sparse-${name}`, title: `${shape}: ${title}`, unit, better: 'lower' }, [
      { value: wide[name] },
    ]);
  return [
    growth('master', "master's heap for a map"),
    growth('worker', "worker's heap for a map"),
    growth('stored', 'stored for a map'),
    cost('firstMs', "a process's first read", 'ms'),
    cost('firstKib', 'its traffic', 'KiB'),
    cost('readMs', 'each further read', 'ms'),
    cost('readKib', 'its traffic', 'KiB'),
  ];
};
