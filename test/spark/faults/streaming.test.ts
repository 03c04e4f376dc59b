import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { MIB } from '#common/protocol/limits';
import type { ProcessCluster } from '../../../packages/cli/src/local/process-cluster.ts';
import { readMetric, startCluster } from '../../support/cluster.ts';
import { segmentsIn } from '../../support/store-files.ts';
import { startDriver } from '../support/fixture.ts';
import { FULL, VERSIONS } from '../support/matrix.ts';
import { localCluster, type SparkDriver } from '../support/spark-driver.ts';
import { failures, span } from './job.ts';
import { openSession, SLOTS } from './session.ts';

const BATCHES = 1000;
const BATCHES_PER_SAMPLE = 20;
const ROWS = 50;
/** Left out of the comparison, while heaps, pools and compilers settle. */
const WARM_UP_BATCHES = 200;
const TIMEOUT_MS = 1_800_000;

/** The driver collects garbage once about 100 more shuffles are alive. The rest allows for the delay. */
const MOST_SHUFFLES = 200;

/** How far a figure's peak may rise between two spans of 400 micro-batches, by the end of its name. */
const SLACK = { threads: 8, descriptors: 8, 'resident MiB': 24, 'heap MiB': 4, 'direct MiB': 1 };

type Sample = Record<string, number>;

function processFigures(name: string, pid: number): Sample {
  return {
    [`${name} threads`]: readdirSync(`/proc/${pid}/task`).length,
    [`${name} descriptors`]: readdirSync(`/proc/${pid}/fd`).length,
  };
}

function residentMib(pid: number): number {
  return Number(/^VmRSS:\s+(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;
}

async function takeSample(cluster: ProcessCluster, spark: SparkDriver): Promise<Sample> {
  const executor = await spark.run<{ pid: number; heapBytes: number; directBytes: number }>(
    'faults.ExecutorMemory.measure',
  );
  const sample: Sample = {
    shuffles: await readMetric(cluster.master, 'shoal_master_shuffles'),
    segments: segmentsIn(cluster.workerDirectories(0)[0]!).length,
    'executor heap MiB': executor.heapBytes / MIB,
    'executor direct MiB': executor.directBytes / MIB,
    ...processFigures('executor', executor.pid),
    ...processFigures('driver', spark.process.pid),
  };
  for (const [index, { pid }] of [cluster.master, ...cluster.workers].entries()) {
    const name = index === 0 ? 'master' : `worker ${index}`;
    Object.assign(sample, processFigures(name, pid), { [`${name} resident MiB`]: residentMib(pid) });
  }
  return sample;
}

/** Each figure's peak in the earlier and the later half of the samples. Peaks are steady under a sawtooth. */
function peaks(samples: readonly Sample[]): { figure: string; earlier: number; later: number }[] {
  const halves = [samples.slice(0, samples.length / 2), samples.slice(samples.length / 2)];
  return Object.keys(samples[0]!).map((figure) => {
    const [earlier, later] = halves.map((half) => Math.max(...half.map((sample) => sample[figure]!)));
    return { figure, earlier: Number(earlier!.toFixed(1)), later: Number(later!.toFixed(1)) };
  });
}

describe.runIf(FULL).each(VERSIONS)('Spark %s', (version) => {
  test('1,000 micro-batches leave memory, files and threads flat', { timeout: TIMEOUT_MS }, async () => {
    // Without an early flush, so little data would never reach a file.
    const cluster = await startCluster({ config: { 'rss.worker.flush.maxAge': '200ms' } });
    const spark = await startDriver({ version, areas: ['faults'] });
    await openSession(
      { spark, cluster },
      { ...localCluster({ executors: 1, cores: SLOTS }), 'spark.rss.remove.shuffle.delay': '500ms' },
    );
    await spark.run('faults.Streaming.start', {
      rows: ROWS,
      checkpoints: join(spark.process.directory, 'stream'),
    });

    const samples: Sample[] = [];
    for (let done = 0; done < BATCHES; done += BATCHES_PER_SAMPLE) {
      const batches = await spark.run('faults.Streaming.advance', { batches: BATCHES_PER_SAMPLE });
      const ids = span(done, done + BATCHES_PER_SAMPLE);
      expect(batches).toEqual(ids.map((id) => span(id * ROWS, (id + 1) * ROWS)));
      expect(failures(await spark.takeTasks())).toEqual([]);
      if (done >= WARM_UP_BATCHES) samples.push(await takeSample(cluster, spark));
    }

    const created = { method: 'CreateShuffle' };
    expect(await readMetric(cluster.master, 'shoal_master_call_seconds_count', created)).toBe(BATCHES);
    const figures = peaks(samples);
    console.table(figures);
    for (const { figure, earlier, later } of figures) {
      const slack = Object.entries(SLACK).find(([ending]) => figure.endsWith(ending))?.[1];
      if (slack !== undefined) expect.soft(later, figure).toBeLessThanOrEqual(earlier + slack);
      else
        expect
          .soft(
            [earlier, later].every((peak) => peak > 0 && peak <= MOST_SHUFFLES),
            figure,
          )
          .toBe(true);
    }
  });
});
