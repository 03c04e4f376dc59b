import { Rig, type Variant } from '../rig/rig.ts';
import type { Flow } from '../rig/tuples.ts';
import { type Cell, spreadOf } from '../runner/result.ts';
import type { Measure } from '../runner/run.ts';
import type { Bench } from './suite.ts';

const TUPLE_BYTES = [64, 128, 256, 512, 1024, 2048, 4096];
const RACK = 'bench';
const ACROSS_PROCESSES: Record<string, Variant['locality']> = {
  node: 'node',
  rack: 'rack',
  anywhere: undefined,
};

type Outcome = readonly [began: number[], { tuples: number; ended: number[] }];

/** A window's latency runs from the writing of its first tuple to the counting of its last. */
function cellOf(locality: string, { tupleBytes, arrays }: Flow, [began, { tuples, ended }]: Outcome): Cell {
  const { median, max } = spreadOf(began.map((startMs, window) => ended[window]! - startMs))!;
  const seconds = (Math.max(...ended) - began[0]!) / 1000;
  return {
    locality,
    tupleBytes,
    arrays,
    tuplesPerSecond: tuples / seconds,
    medianLatencyMs: median,
    worstLatencyMs: max,
  };
}

export const matrix: Measure<Bench> = async (bench) => {
  const durationMs = bench.quick ? 100 : 1500;
  const flows = (['reused', 'fresh'] as const).flatMap((arrays) =>
    TUPLE_BYTES.map((tupleBytes) => ({ tupleBytes, arrays, durationMs })),
  );
  const withWarmUp = [flows[0]!, ...flows];
  const cells: Cell[] = [];
  const keep = (locality: string, [, ...outcomes]: Outcome[]): void => {
    cells.push(...outcomes.map((outcome, index) => cellOf(locality, flows[index]!, outcome)));
    bench.progress.advance(1 / 5);
  };

  await using rig = await Rig.start(bench, () => [{ 'worker.rack': RACK }]);
  for (const mode of bench.given ? [] : (['inline', 'threads'] as const)) {
    await using client = rig.newClient();
    keep(mode, await client.run('flowHere', { mode, flows: withWarmUp }));
  }
  await using counter = rig.newClient();
  for (const [name, locality] of Object.entries(ACROSS_PROCESSES)) {
    const outcomes: Outcome[] = [];
    for (const flow of withWarmUp) {
      const run = rig.withShuffle({ partitions: 1 }, { locality }, (target) =>
        Promise.all([
          rig.client.run('generate', { target, ...flow }),
          counter.run('count', { target, ...flow }),
        ]),
      );
      outcomes.push(await run);
    }
    keep(name, outcomes);
  }
  return cells;
};
