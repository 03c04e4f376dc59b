import pLimit from 'p-limit';
import { connect, openShuffle, type Shuffle, type ShuffleHandle, type Span } from '#client/index';
import { serveTasks } from '#client/jobs/task-process';
import { sum } from '#common/collections';
import { ShoalError } from '#common/errors';
import { startLocalCluster } from '#daemon/local/index';
import { cpuSeconds, transferredBytes } from './process-use.ts';
import { simulateWorkers } from './simulated-workers.ts';
import { count, type Flow, generate } from './tuples.ts';
import { bytesOf, copyBare, readAndCheck, type Workload, writeMap } from './workload.ts';

const MAPS_AT_ONCE = 64;

/** How a task process reaches a cluster. */
export interface Access {
  readonly master: string;
  readonly config: Record<string, string | number | boolean>;
  /** This URL stands in for the SDK, to measure another release. */
  readonly sdk?: string | undefined;
}

export interface Target extends Access {
  readonly handle: ShuffleHandle;
}

export interface Job {
  readonly target: Target;
  readonly workload: Workload;
}

async function attach({ handle, master, config, sdk }: Target, more = {}): Promise<Shuffle> {
  const open = sdk ? ((await import(sdk)) as { openShuffle: typeof openShuffle }).openShuffle : openShuffle;
  return open(handle, { master, config: { ...config, ...more } });
}

async function secondsOf(work: () => unknown): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}

function numbers({ from, to }: Span): number[] {
  return Array.from({ length: to - from }, (_, index) => from + index);
}

/** Gives the seconds to the last commit. */
async function push({
  target,
  workload,
  maps,
  atOnce = MAPS_AT_ONCE,
}: Job & { maps?: Span; atOnce?: number }): Promise<number> {
  await using shuffle = await attach(target);
  const wanted = numbers(maps ?? { from: 0, to: workload.maps });
  return await secondsOf(() => pLimit(atOnce).map(wanted, (map) => writeMap(shuffle, workload, map)));
}

/** Runs all the maps at once, each with a connection of its own. */
async function crowd({ target, workload, writerBytes }: Job & { writerBytes: number }): Promise<number> {
  const run = async (map: number): Promise<void> => {
    // Attachments with equal settings share connections, and a byte's difference prevents that.
    await using shuffle = await attach(target, { 'rss.push.memory': writerBytes - map });
    await writeMap(shuffle, workload, map);
  };
  return secondsOf(() => Promise.all(numbers({ from: 0, to: workload.maps }).map(run)));
}

async function fetch({
  target,
  workload,
  everyByte,
  span,
  borrow,
}: Job & { everyByte: boolean; span?: Span; borrow?: boolean }): Promise<number> {
  await using shuffle = await attach(target);
  return await secondsOf(() =>
    readAndCheck(shuffle, workload, span ?? { from: 0, to: workload.partitions }, everyByte, borrow),
  );
}

/** Reads one partition at a time, as reduce tasks do, and gives what each read cost. */
async function fetchEach({ target, workload }: Job): Promise<{ seconds: number; bytes: number }[]> {
  await using shuffle = await attach(target);
  const costs = [];
  for (let from = 0; from < workload.partitions; from++) {
    const before = transferredBytes(process.pid);
    const seconds = await secondsOf(() => readAndCheck(shuffle, workload, { from, to: from + 1 }, true));
    costs.push({ seconds, bytes: transferredBytes(process.pid) - before });
  }
  return costs;
}

/** Reads the whole output of one map after another, and gives the CPU seconds that the reader spends on that. */
async function fetchSlices({ target, workload, reads }: Job & { reads: number }): Promise<number> {
  await using shuffle = await attach(target);
  const step = Math.floor(workload.maps / reads);
  const read = (map: number): Promise<void> => countRecords(shuffle, workload, { from: map, to: map + 1 });
  // The first read learns the winners, which is measured by itself.
  await read(0);
  const before = cpuSeconds([process.pid]);
  for (let map = 0; map < reads * step; map += step) await read(map);
  return cpuSeconds([process.pid]) - before;
}

/** Writes these maps one at a time, with a follower beside them, and gives the CPU seconds of both. */
async function follow({ target, workload, maps }: Job & { maps: Span }): Promise<number> {
  await using shuffle = await attach(target);
  await countRecords(shuffle, workload, { from: 0, to: 1 });
  const before = cpuSeconds([process.pid]);
  const write = async (): Promise<void> => {
    for (const map of numbers(maps)) await writeMap(shuffle, workload, map);
  };
  await Promise.all([countRecords(shuffle, workload, maps, true), write()]);
  return cpuSeconds([process.pid]) - before;
}

async function countRecords(shuffle: Shuffle, workload: Workload, maps: Span, follow = false): Promise<void> {
  let left = (maps.to - maps.from) * workload.recordsPerMap;
  for await (const { length } of shuffle.read({ from: 0, to: workload.partitions }, { maps, follow }))
    left -= length;
  if (left !== 0)
    throw new ShoalError('INTERNAL', `a read of maps from ${maps.from} on was off by ${left} records`);
}

async function sizes({ target, workload }: Job): Promise<void> {
  await using shuffle = await attach(target);
  const found = sum(await shuffle.sizes(), Number);
  if (found !== bytesOf(workload)) throw new ShoalError('INTERNAL', `the sizes add up to ${found} bytes`);
}

async function sync(target: Target): Promise<void> {
  await using shuffle = await attach(target);
  await shuffle.sync();
}

async function flow<T>(
  side: (shuffle: Shuffle, flow: Flow) => Promise<T>,
  { target, ...rest }: Flow & { target: Target },
): Promise<T> {
  await using shuffle = await attach(target);
  return await side(shuffle, rest);
}

/** The generator, the counter and the cluster all in this process. */
async function flowHere({
  mode,
  flows,
}: {
  mode: 'inline' | 'threads';
  flows: Flow[];
}): Promise<[number[], Awaited<ReturnType<typeof count>>][]> {
  await using cluster = await startLocalCluster({ mode, workers: 1 });
  const config = { 'push.data.replicate': false, 'compression.codec': 'none' };
  await using app = await connect({ master: cluster.address, name: 'shoal-bench', config });
  const outcomes = [];
  for (const one of flows) {
    const shuffle = await app.createShuffle({ partitions: 1 });
    outcomes.push(await Promise.all([generate(shuffle, one), count(shuffle, one)]));
    await shuffle.delete();
  }
  return outcomes;
}

const tasks = {
  push,
  crowd,
  fetch,
  fetchEach,
  fetchSlices,
  follow,
  sizes,
  sync,
  flowHere,
  copyBare: (workload: Workload) => secondsOf(() => copyBare(workload)),
  generate: (input: Flow & { target: Target }) => flow(generate, input),
  count: (input: Flow & { target: Target }) => flow(count, input),
  /** They last as long as this process. */
  simulateWorkers: async ({ master, workers }: { master: string; workers: number }) =>
    void (await simulateWorkers(master, workers)),
};
export type BenchTasks = typeof tasks;
serveTasks(tasks);
