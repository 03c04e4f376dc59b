// The memory, files and threads of the daemons, the driver and its only executor.
import { readdirSync, readFileSync } from 'node:fs';
import { hasCode } from '#common/errors';
import { KIB, MIB } from '#common/protocol/limits';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { readMetric } from '#bench/rig/read-metric';
import { segmentsIn } from '../../support/store-files.ts';
import type { SparkDriver } from '../support/spark-driver.ts';

export type Sample = Record<string, number>;

interface ExecutorMemory {
  readonly pid: number;
  readonly heapBytes: number;
  readonly shoalBytes: number;
  readonly directBytes: number;
}

function processFigures(name: string, pid: number): Sample {
  return {
    [`${name} threads`]: readdirSync(`/proc/${pid}/task`).length,
    [`${name} descriptors`]: readdirSync(`/proc/${pid}/fd`).length,
  };
}

function threadNames(pid: number): string[] {
  return readdirSync(`/proc/${pid}/task`).flatMap((thread) => {
    try {
      return readFileSync(`/proc/${pid}/task/${thread}/comm`, 'utf8');
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ESRCH')) return [];
      throw error;
    }
  });
}

function residentMib(pid: number): number {
  return Number(/^VmRSS:\s+(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;
}

export async function takeSample(cluster: ProcessCluster, spark: SparkDriver): Promise<Sample> {
  const executor = await spark.run<ExecutorMemory>('faults.ExecutorMemory.measure');
  const sample: Sample = {
    shuffles: await readMetric(cluster.master, 'shoal_master_shuffles'),
    segments: segmentsIn(cluster.workerDirectories(0)[0]!).length,
    'executor heap MiB': executor.heapBytes / MIB,
    'executor Shoal KiB': executor.shoalBytes / KIB,
    'executor direct MiB': executor.directBytes / MIB,
    ...processFigures('executor', executor.pid),
    // Spark's own pools in the driver start threads for each query, up to a thousand each.
    'driver Shoal threads': threadNames(spark.process.pid).filter((name) => /^(shoal|grpc)/.test(name))
      .length,
    'driver descriptors': readdirSync(`/proc/${spark.process.pid}/fd`).length,
  };
  for (const [index, { pid }] of [cluster.master, ...cluster.workers].entries()) {
    const name = index === 0 ? 'master' : `worker ${index}`;
    Object.assign(sample, processFigures(name, pid), { [`${name} resident MiB`]: residentMib(pid) });
  }
  return sample;
}

/** Each figure's peak in the earlier and the later half of the samples. Peaks are steady under a sawtooth. */
export function peaks(samples: readonly Sample[]): { figure: string; earlier: number; later: number }[] {
  const halves = [samples.slice(0, samples.length / 2), samples.slice(samples.length / 2)];
  return Object.keys(samples[0]!).map((figure) => {
    const [earlier, later] = halves.map((half) => Math.max(...half.map((sample) => sample[figure]!)));
    return { figure, earlier: Number(earlier!.toFixed(1)), later: Number(later!.toFixed(1)) };
  });
}
