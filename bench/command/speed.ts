import { join } from 'node:path';
import { MIB } from '#common/protocol/limits';
import { type Phase, Rig, type Variant } from '../rig/rig.ts';
import { bytesOf, type Workload, workloadOf } from '../rig/workload.ts';
import { type Heading, type Sample, summarize } from '../runner/result.ts';
import { inRounds, type Measure } from '../runner/run.ts';
import type { Bench } from './suite.ts';

export const MANY_PARTITIONS = 20_000;
const RATE = { unit: 'MiB/s', better: 'higher' } as const;
const ON = (name: string): Variant => ({ tags: [name] });
const TWO_COPIES = { config: { 'rss.push.data.replicate': true, 'rss.push.data.minCopies': 2 } };

/** Push and fetch as one. */
export function together({ push, fetch }: Record<'push' | 'fetch', Phase>): Sample {
  const most = (field: 'workerPeakBytes' | 'clientPeakBytes'): number =>
    Math.max(push[field]!, fetch[field]!);
  return {
    value: 1 / (1 / push.value + 1 / fetch.value),
    cpuSecondsPerGib: push.cpuSecondsPerGib! + fetch.cpuSecondsPerGib!,
    workerPeakBytes: most('workerPeakBytes'),
    clientPeakBytes: most('clientPeakBytes'),
  };
}

/** It is read back and checked, but that is not timed. */
function pushOnly(rig: Rig, workload: Workload, variant: Variant, isWarmUp: boolean): Promise<Phase> {
  return rig.withShuffle(workload, variant, async (target) => {
    const phase = await rig.phase(workload, () => rig.client.run('push', { target, workload }));
    await rig.client.run('fetch', { target, workload, everyByte: isWarmUp });
    return phase;
  });
}

export const speed: Measure<Bench> = async (bench) => {
  const { sizeBytes, given, baseline } = bench;
  await using rig = await Rig.start(bench, () => ['first', 'second'].map((tag) => ({ 'worker.tags': tag })));
  const one = given ? {} : ON('first');
  const workload = workloadOf(sizeBytes);
  const rounds = await inRounds(bench, async (isWarmUp) => {
    const ofC = await baseline?.(sizeBytes);
    const few = await rig.withShuffle(workload, one, async (target) => {
      const read = { target, workload, everyByte: isWarmUp };
      return {
        push: await rig.phase(workload, () => rig.client.run('push', { target, workload })),
        fetch: await rig.phase(workload, () => rig.client.run('fetch', read)),
        borrowed: await rig.phase(workload, () => rig.client.run('fetch', { ...read, borrow: true })),
      };
    });
    const twice = await pushOnly(rig, workload, TWO_COPIES, isWarmUp);
    const many = await rig.pushAndFetch(
      workloadOf(sizeBytes, { partitions: MANY_PARTITIONS }),
      one,
      isWarmUp,
    );
    return [
      { ...few.push, baseline: ofC?.push },
      { ...few.borrowed, baseline: ofC?.fetch },
      { ...few.fetch, baseline: ofC?.fetch },
      { ...twice, baseline: few.push.value },
      { ...together(many), baseline: together(few).value },
    ];
  });
  const headings: Heading[] = [
    { id: 'push', title: 'Push', ...RATE, against: 'C', target: 0.9 },
    { id: 'borrowed-fetch', title: 'Fetch, borrowing', ...RATE, against: 'C', target: 0.6 },
    { id: 'fetch', title: 'Fetch, safe to keep', ...RATE, against: 'C' },
    { id: 'two-copies', title: 'Push with two copies', ...RATE, against: 'one copy', target: 0.4 },
    {
      id: 'many-partitions',
      title: 'Push and fetch, 20,000 partitions',
      ...RATE,
      against: '200',
      target: 0.6,
    },
  ];
  return headings.map((heading, index) =>
    summarize(
      heading,
      rounds.map((round) => round[index]!),
    ),
  );
};

export const small: Measure<Bench> = async (bench) => {
  await using rig = await Rig.start(bench);
  const workload = workloadOf(bench.sizeBytes / 2, { recordBytes: 64 });
  const perSecond = (seconds: number): number => workload.recordsPerMap / seconds / 1e6;
  const samples = await inRounds(bench, async (isWarmUp) => {
    const baseline = perSecond(await rig.client.run('copyBare', workload));
    const push = await pushOnly(rig, workload, {}, isWarmUp);
    return { ...push, value: perSecond(push.seconds), baseline };
  });
  const heading = {
    id: 'small-records',
    title: 'Push 64 B records',
    unit: 'M/s',
    against: 'bare copies',
    target: 0.5,
  };
  return [summarize({ ...heading, better: 'higher' }, samples)];
};

export const compression: Measure<Bench> = async (bench) => {
  await using rig = await Rig.start(bench);
  const workload = workloadOf(bench.sizeBytes / 4, { compressible: true });
  const variant = (background: boolean): Variant => ({
    config: { 'rss.compression.codec': 'lz4', 'rss.compression.background': background },
  });
  const samples = await inRounds(bench, async (isWarmUp) => {
    const { value: baseline } = await pushOnly(rig, workload, variant(false), isWarmUp);
    return { ...(await pushOnly(rig, workload, variant(true), isWarmUp)), baseline };
  });
  return [
    summarize(
      { id: 'compression', title: 'Push words with LZ4 in the background', ...RATE, against: 'main thread' },
      samples,
    ),
  ];
};

/** Two clients use a worker with two directories, served by two threads and by one. */
export const threads: Measure<Bench> = async (bench) => {
  await using rig = await Rig.start(bench, ({ directory }) =>
    [1, 2].map((count) => ({
      'worker.threads': count,
      'worker.tags': count,
      'worker.base.dirs': ['a', 'b'].map((disk) => join(directory, `${count}${disk}`)).join(),
    })),
  );
  await using second = rig.newClient();
  const clients = [rig.client, second];
  const workload = workloadOf(bench.sizeBytes / 2, { maps: 2 });
  const onBoth = (run: (client: typeof second, half: number) => Promise<number>): Promise<Phase> =>
    rig.phase(workload, async () => Math.max(...(await Promise.all(clients.map(run)))), clients);
  const run = (count: number, everyByte: boolean): Promise<Record<'push' | 'fetch', Phase>> =>
    rig.withShuffle(workload, ON(String(count)), async (target) => ({
      push: await onBoth((client, half) =>
        client.run('push', { target, workload, maps: { from: half, to: half + 1 } }),
      ),
      fetch: await onBoth((client, half) =>
        client.run('fetch', {
          target,
          workload,
          everyByte,
          span: { from: 100 * half, to: 100 * (half + 1) },
        }),
      ),
    }));
  const rounds = await inRounds(bench, async (isWarmUp) => ({
    one: await run(1, isWarmUp),
    two: await run(2, isWarmUp),
  }));
  const busiest = ({ push, fetch }: Record<'push' | 'fetch', Phase>): number =>
    // A small run may take less than one tick of the kernel's clock.
    Math.max(0.01, push.busiestThreadSeconds + fetch.busiestThreadSeconds) / (bytesOf(workload) / 1024 / MIB);
  return [
    summarize(
      { id: 'threads', title: 'Push and fetch, two threads', ...RATE, against: 'one' },
      rounds.map(({ one, two }) => ({ ...together(two), baseline: together(one).value })),
    ),
    summarize(
      {
        id: 'busiest-thread',
        title: 'CPU of the busiest thread, two threads',
        unit: 's/GiB',
        better: 'lower',
        against: 'one',
        target: 0.65,
      },
      rounds.map(({ one, two }) => ({ value: busiest(two), baseline: busiest(one) })),
    ),
  ];
};
