import { expect } from 'vitest';
import { contents, type PairsJob, type Partition, shufflePairs } from '../support/scenarios.ts';
import { mapTasks, type Observed, resultTasks, total } from '../support/traffic.ts';
import { type Comparison, type Group, SPILL_RECORDS, type Tier } from './comparison.ts';

type Check = (onShoal: Observed<Partition[]>) => void;

function pairs(title: string, tier: Tier, job: Partial<PairsJob>, also?: Check): Comparison<Partition[]> {
  return {
    title,
    tier,
    empty: job.recordsPerMap === 0,
    run: (spark) => shufflePairs(spark, job),
    check(onShoal, builtIn) {
      expect(contents(onShoal.result)).toEqual(contents(builtIn));
      if (job.ordered) expect(onShoal.result.filter(({ ordered }) => !ordered)).toEqual([]);
      also?.(onShoal);
    },
  };
}

const readersSpill: Check = ({ tasks }) => {
  for (const task of resultTasks(tasks)) expect(task.spilledBytes).toBeGreaterThan(0);
};

/** Every map and every partition has more different keys than fit without a spill. */
const SPILLING = {
  maps: 2,
  partitions: 2,
  recordsPerMap: 2 * SPILL_RECORDS,
  keys: 4 * SPILL_RECORDS,
  valueBytes: 8,
};

function withSerializer(serializer: PairsJob['serializer']): Comparison<Partition[]>[] {
  const [smoke, ci]: Tier[] = serializer === 'kryo' ? ['smoke', 'ci'] : ['ci', 'full'];
  const spilling = { ...SPILLING, serializer };
  return [
    pairs(`${serializer}: partitions records`, 'smoke', { serializer }),
    pairs(
      `${serializer}: combines before it pushes`,
      'ci',
      { serializer, combine: 'map', keys: 10 },
      ({ tasks }) =>
        expect(mapTasks(tasks).map(({ recordsWritten }) => recordsWritten)).toEqual([10, 10, 10, 10]),
    ),
    pairs(`${serializer}: combines in spilling maps`, ci!, { ...spilling, combine: 'map' }, (onShoal) => {
      for (const task of mapTasks(onShoal.tasks)) expect(task.spilledBytes).toBeGreaterThan(0);
      readersSpill(onShoal);
    }),
    pairs(
      `${serializer}: combines in spilling readers`,
      ci!,
      { ...spilling, combine: 'reduce' },
      readersSpill,
    ),
    pairs(`${serializer}: orders keys with spills`, ci!, { ...spilling, ordered: true }, readersSpill),
    pairs(`${serializer}: combines and orders`, smoke!, { serializer, combine: 'map', ordered: true }),
    pairs(
      `${serializer}: combines and orders with spills`,
      'full',
      { ...spilling, combine: 'map', ordered: true },
      readersSpill,
    ),
  ];
}

export const RDDS: Group<Partition[]> = {
  title: 'RDDs',
  comparisons: [
    ...withSerializer('kryo'),
    ...withSerializer('java'),
    pairs('shuffles no records', 'ci', { recordsPerMap: 0 }, ({ tasks }) =>
      expect(total(tasks, 'recordsRead')).toBe(0),
    ),
    pairs('leaves all but one partition empty', 'ci', { keys: 1 }),
    pairs('shuffles empty values to one partition', 'ci', { partitions: 1, valueBytes: 0 }),
    pairs('shuffles records larger than a batch', 'ci', { recordsPerMap: 5, valueBytes: 700_000 }),
    // Past 2,000 partitions Spark keeps only an average size, and a bitmap of the empty ones.
    pairs('fills a few of 2,001 partitions', 'full', {
      maps: 2,
      partitions: 2001,
      keys: 4000,
      recordsPerMap: 300,
    }),
    pairs('reports bytes, records and waits', 'ci', { valueBytes: 1000 }, ({ tasks, pushedBytes }) => {
      const [maps, reduces] = [mapTasks(tasks), resultTasks(tasks)];
      expect(maps.map(({ recordsWritten }) => recordsWritten)).toEqual([5000, 5000, 5000, 5000]);
      expect(total(reduces, 'recordsRead')).toBe(20_000);
      const written = total(maps, 'bytesWritten');
      expect(written / (20_000 * 1000)).toBeCloseTo(1, 1);
      expect(pushedBytes / written).toBeCloseTo(2, 1);
      expect(total(reduces, 'bytesRead') / written).toBeCloseTo(1, 2);
      for (const task of maps) expect(task.writeTimeNs).toBeGreaterThan(0);
      for (const task of reduces) expect(task.blocksRead).toBeGreaterThan(0);
      expect(total(reduces, 'fetchWaitMs')).toBeGreaterThan(0);
    }),
  ],
};
