import { KIB, MIB } from '#common/protocol/limits';
import { readMetric } from '../rig/read-metric.ts';
import { Rig } from '../rig/rig.ts';
import { workloadOf } from '../rig/workload.ts';
import { type Result, type Sample, summarize } from '../runner/result.ts';
import type { Measure } from '../runner/run.ts';
import { MANY_PARTITIONS, together } from './speed.ts';
import type { Bench } from './suite.ts';

export const SCALE = 10;

/** The size and ten times that, each once after a warm-up, on one worker. */
export const scale: Measure<Bench> = async (bench) => {
  const { sizeBytes, baseline, progress } = bench;
  const sizes = [sizeBytes, sizeBytes * SCALE];
  const results: Result[] = [];
  for (const partitions of [200, MANY_PARTITIONS]) {
    await using rig = await Rig.start(bench);
    await rig.pushAndFetch(workloadOf(sizeBytes, { partitions }), {}, true);
    const runs = [];
    for (const size of sizes) {
      const ofC = partitions === 200 ? await baseline?.(size) : undefined;
      runs.push({ ofC, ...(await rig.pushAndFetch(workloadOf(size, { partitions }), {}, false)) });
      progress.advance(1 / 4);
    }
    const [less, more] = runs as [(typeof runs)[number], (typeof runs)[number]];
    const against = 'a tenth of it';
    for (const phase of more.ofC ? (['push', 'fetch'] as const) : []) {
      const [before, value] = [less, more].map((run) => run[phase].value / run.ofC![phase]);
      const heading = {
        id: `scale-${phase}`,
        title: `Ten times the size: ${phase}`,
        unit: 'of C',
        against,
        target: 0.8,
      };
      results.push(
        summarize({ ...heading, better: 'higher' }, [{ ...more[phase], value: value!, baseline: before }]),
      );
    }
    const [before, value] = [less, more].map((run) => together(run).workerPeakBytes! / MIB);
    const title = `Ten times the size: worker, ${partitions.toLocaleString('en')} partitions`;
    const heading = { id: `scale-memory-${partitions}`, title, unit: 'MiB', against, target: 1.2 };
    results.push(
      summarize({ ...heading, better: 'lower' }, [{ ...together(more), value: value!, baseline: before }]),
    );
  }
  return results;
};

/** Many maps write one small block to each partition, and each partition is then read by itself. */
export const blocks: Measure<Bench> = async (bench) => {
  await using rig = await Rig.start(bench);
  const workload = workloadOf(0, { maps: bench.quick ? 100 : 1000, partitions: 500, recordsPerMap: 500 });
  const sample = await rig.withShuffle(workload, {}, async (target): Promise<Sample> => {
    await rig.client.run('push', { target, workload, atOnce: 8 });
    const reading = await rig.phase(workload, async () =>
      (await rig.client.run('fetchEach', { target, workload })).reduce(
        (all, { seconds }) => all + seconds,
        0,
      ),
    );
    const [bytes, extents] = await Promise.all(
      ['read_bytes', 'extents'].map((name) => readMetric(rig.workers[0]!, `shoal_worker_disk_${name}_total`)),
    );
    return { ...reading, value: bytes! / extents! / KIB };
  });
  const title = `Mean disk read, ${workload.maps.toLocaleString('en')} x 500 blocks of 4 KiB`;
  return [summarize({ id: 'mean-disk-read', title, unit: 'KiB', better: 'higher', target: 64 }, [sample])];
};
