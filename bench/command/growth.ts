import { join } from 'node:path';
import { cpuSeconds } from '../rig/process-use.ts';
import { readMetric } from '../rig/read-metric.ts';
import { liveHeapBytes, Rig } from '../rig/rig.ts';
import { type Workload, workloadOf } from '../rig/workload.ts';
import { type Heading, summarize } from '../runner/result.ts';
import { inRounds, type Measure } from '../runner/run.ts';
import type { Bench } from './suite.ts';

const PARTITIONS = 256;
const DIRECTORIES = 16;
/** The kernel counts CPU time in these steps, so a smaller figure is no measurement. */
const TICK_SECONDS = 0.01;

function mapsOf(maps: number): Workload {
  return workloadOf(0, { maps, partitions: PARTITIONS, recordsPerMap: 16, recordBytes: 64 });
}

/** Gives the CPU seconds of each kind of call, in the reader and the daemons together. */
async function costsWith(
  rig: Rig,
  maps: number,
  calls: number,
): Promise<Record<'slices' | 'follow' | 'sizes', number>> {
  const workload = mapsOf(maps);
  const daemons = [rig.master.pid, rig.workers[0]!.pid];
  const withDaemons = async (work: () => Promise<number>): Promise<number> => {
    const before = cpuSeconds(daemons);
    return Math.max(TICK_SECONDS, (await work()) + cpuSeconds(daemons) - before);
  };
  return rig.withShuffle({ ...workload, maps: maps + calls }, {}, async (target) => {
    const job = { target, workload };
    await rig.client.run('push', job);
    return {
      sizes: await withDaemons(async () => {
        const before = cpuSeconds([rig.client.pid!]);
        await rig.client.run('sizes', job);
        return cpuSeconds([rig.client.pid!]) - before;
      }),
      slices: await withDaemons(() => rig.client.run('fetchSlices', { ...job, reads: calls })),
      follow: await withDaemons(() =>
        rig.client.run('follow', { ...job, maps: { from: maps, to: maps + calls } }),
      ),
    };
  });
}

/** The same calls are made on a shuffle, and on one with ten times the maps. */
export const growth: Measure<Bench> = async (bench) => {
  const [maps, calls] = bench.quick ? [100, 20] : [2000, 500];
  await using rig = await Rig.start(bench);
  const rounds = await inRounds({ ...bench, rounds: Math.min(bench.rounds, 3) }, async () => ({
    fewer: await costsWith(rig, maps, calls),
    more: await costsWith(rig, 10 * maps, calls),
  }));
  const among = `${(10 * maps).toLocaleString('en')} maps`;
  const rows = [
    ['slices', `${calls} reads of one map`, 1.5],
    ['follow', `follow ${calls} more`, 1.5],
    ['sizes', 'sizes()', 10],
  ] as const;
  return rows.map(([name, title, target]) =>
    summarize(
      {
        id: `growth-${name}`,
        title: `${among}: ${title}`,
        unit: 'CPU s',
        better: 'lower',
        against: 'a tenth',
        target,
      },
      rounds.map(({ fewer, more }) => ({ value: more[name], baseline: fewer[name] })),
    ),
  );
};

/** A shuffle whose worker restarted half way has two epochs of every range. */
export const epochs: Measure<Bench> = async (bench) => {
  const workload = workloadOf(bench.sizeBytes / 16, { maps: 2, partitions: bench.quick ? 200 : 10_000 });
  await using rig = await Rig.start(bench);
  const readCost = (restarts: boolean, everyByte: boolean): Promise<number> =>
    rig.withShuffle(workload, {}, async (target) => {
      await rig.client.run('push', { target, workload, maps: { from: 0, to: 1 } });
      if (restarts) await rig.restartWorker();
      await rig.client.run('push', { target, workload, maps: { from: 1, to: 2 } });
      const read = (): Promise<number> => rig.client.run('fetch', { target, workload, everyByte });
      // The first read warms up a worker that has just started.
      await read();
      return Math.max(TICK_SECONDS, (await rig.phase(workload, read)).cpuSecondsPerGib!);
    });
  const samples = await inRounds(bench, async (isWarmUp) => ({
    baseline: await readCost(false, isWarmUp),
    value: await readCost(true, isWarmUp),
  }));
  const title = `Read ${workload.partitions.toLocaleString('en')} partitions after a restart`;
  return [
    summarize(
      { id: 'epochs', title, unit: 'CPU s/GiB', better: 'lower', against: 'none', target: 2 },
      samples,
    ),
  ];
};

/** Gives what a worker with 16 directories keeps for each further map, on its heap and beside it. */
export async function memoryPerMap(
  run: Parameters<typeof Rig.start>[0],
  maps: number,
): Promise<Record<'heap' | 'outside', number>> {
  await using rig = await Rig.start(run, ({ directory }) => [
    {
      'worker.base.dirs': Array.from({ length: DIRECTORIES }, (_, disk) =>
        join(directory, `disk${disk}`),
      ).join(),
      'worker.flush.queue.capacity': 32,
    },
  ]);
  const [worker, workload] = [rig.workers[0]!, mapsOf(2 * maps)];
  return await rig.withShuffle(workload, {}, async (target) => {
    // The first half pays for compiled code, and for what a shuffle costs whatever its maps.
    const after = async (from: number): Promise<number[]> => {
      await rig.client.run('push', { target, workload, maps: { from, to: from + maps } });
      await rig.client.run('sync', target);
      await liveHeapBytes(worker);
      return [await liveHeapBytes(worker), await readMetric(worker, 'nodejs_external_memory_bytes')];
    };
    const [before, now] = [await after(0), await after(maps)];
    const [heap, outside] = now.map((bytes, at) => (bytes - before[at]!) / maps);
    return { heap: heap!, outside: outside! };
  });
}

export const maps: Measure<Bench> = async (bench) => {
  const results = [];
  for (const count of bench.quick ? [200] : [2000, 20_000]) {
    const { heap, outside } = await memoryPerMap(bench, count / 2);
    const heading = (id: string, what: string): Heading => ({
      id: `${id}-${count}`,
      title: `${count.toLocaleString('en')} maps, ${DIRECTORIES} directories: ${what} for a map`,
      unit: 'B',
      better: 'lower',
    });
    results.push(
      summarize({ ...heading('map-heap', "worker's heap"), target: 100 }, [{ value: heap }]),
      summarize(heading('map-outside', 'memory beside the heap'), [{ value: outside }]),
    );
  }
  return results;
};
