import { setTimeout as sleep } from 'node:timers/promises';
import { MIB } from '#common/protocol/limits';
import { defaultSettings } from '#common/settings/load';
import { residentBytes } from '../rig/process-use.ts';
import { Rig } from '../rig/rig.ts';
import { workloadOf } from '../rig/workload.ts';
import { type Result, summarize } from '../runner/result.ts';
import type { Measure } from '../runner/run.ts';
import { together } from './speed.ts';
import type { Bench } from './suite.ts';

const DEFAULTS = defaultSettings();
const POOL_BYTES = DEFAULTS['worker.flush.queue.capacity'] * DEFAULTS['worker.flush.buffer.size'];
/** One process plays all the writers, and 64 default budgets would be 8 GiB. */
const CROWDED_WRITER_BYTES = 16 * MIB;

export function mebibytes(id: string, title: string, bytes: number, budgetBytes: number): Result {
  return summarize({ id, title, unit: 'MiB', better: 'lower', target: Math.round(budgetBytes / MIB) }, [
    { value: bytes / MIB },
  ]);
}

export const memory: Measure<Bench> = async (bench) => {
  await using rig = await Rig.start(bench);
  await sleep(bench.quick ? 1000 : 15_000, undefined, { signal: bench.signal });
  const [master, worker] = [rig.master, rig.workers[0]!].map(({ pid }) => residentBytes(pid, 'now'));

  const wide = await rig.pushAndFetch(workloadOf(bench.sizeBytes, { partitions: 50_000 }), {}, true);
  const workload = workloadOf(bench.sizeBytes, { maps: 64 });
  // A heap that has grown stays so for a while.
  await using fresh = await Rig.start(bench);
  const crowded = await fresh.withShuffle(workload, {}, async (target) =>
    together({
      push: await fresh.phase(workload, () =>
        fresh.client.run('crowd', { target, workload, writerBytes: CROWDED_WRITER_BYTES }),
      ),
      fetch: await fresh.phase(workload, () =>
        fresh.client.run('fetch', { target, workload, everyByte: true }),
      ),
    }),
  );
  return [
    mebibytes('idle-master', 'Idle master', master!, 100 * MIB),
    mebibytes('idle-worker', 'Idle worker, without its pool', worker! - POOL_BYTES, 100 * MIB),
    mebibytes(
      'crowded-worker',
      'Worker with 64 writers',
      crowded.workerPeakBytes!,
      POOL_BYTES * 1.2 + 150 * MIB,
    ),
    mebibytes(
      'wide-writer',
      'Writer to 50,000 partitions',
      wide.push.clientPeakBytes!,
      DEFAULTS['push.memory'] + 100 * MIB,
    ),
  ];
};
