// Jobs on a MiniCluster give what they give on Flink's own shuffle.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { sum } from '#common/collections';
import type { Config } from '#daemon/local/daemon-process';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { emptied } from '../support/cluster-state.ts';
import { inputPerTask, onShoal, subpartitions } from './support/config.ts';
import { Exchange, type Plan, type Sum, total } from './support/exchange.ts';
import { onEachFlink } from './support/fixture.ts';
import type { Rest } from './support/rest.ts';

const CLUSTER = {
  ...inputPerTask('2mb'),
  // With more subpartitions than this, a producer sorts.
  'taskmanager.network.sort-shuffle.min-buffers': 16,
};
const FIXED = { 'jobmanager.scheduler': 'Default' };
const ADAPTIVE = subpartitions(12);
const WIDE = subpartitions(200);

interface Case {
  readonly plan: Partial<Plan>;
  readonly config?: Config;
  /** Flink deals the records out from a random start, so only the total can be compared. */
  readonly isDealt?: boolean;
  /** How many reducers get each record. */
  readonly times?: number;
}

const CASES: Record<string, Case> = {
  hash: { plan: { edge: 'hash' } },
  range: { plan: { edge: 'range', reducers: 5 } },
  rebalance: { plan: { edge: 'rebalance' }, isDealt: true },
  forward: { plan: { edge: 'forward', reducers: 3 } },
  broadcast: { plan: { edge: 'broadcast', reducers: 3 }, times: 3 },
  'hash, on a fixed graph': { plan: { edge: 'hash' }, config: FIXED },
  'broadcast, on a fixed graph': { plan: { edge: 'broadcast', reducers: 4 }, config: FIXED, times: 4 },
  'producers with unequal numbers of subpartitions': {
    plan: { edge: 'rescale', reducers: 7 },
    config: FIXED,
  },
  'several pointwise producers for each consumer': { plan: { edge: 'rescale', maps: 5 }, config: FIXED },
  'ranges of subpartitions': { plan: { edge: 'hash', reducers: 0 }, config: ADAPTIVE },
  'ranges of pointwise subpartitions': {
    plan: { edge: 'rescale', reducers: 0 },
    config: ADAPTIVE,
    isDealt: true,
  },
  'more subpartitions than buffers': { plan: { reducers: 0 }, config: WIDE },
  'records larger than a buffer, in ranges': {
    plan: { records: 30, recordBytes: 100_001, reducers: 0 },
    config: ADAPTIVE,
  },
  'records larger than all buffers, in ranges': {
    plan: { records: 5, recordBytes: 700_001, reducers: 0 },
    config: WIDE,
  },
  'empty subpartitions': { plan: { edge: 'global', reducers: 3 } },
  'empty partitions': { plan: { records: 0 } },
  'a blocking edge within a pipelined region': {
    plan: { edge: 'diamond', maps: 2 },
    config: { ...FIXED, 'execution.batch-shuffle-mode': 'ALL_EXCHANGES_PIPELINED' },
    isDealt: true,
    times: 2,
  },
};

interface Outcome {
  readonly sums: unknown;
  readonly records: number;
  /** The scheduler decides by these bytes. */
  readonly writtenBytes: number;
}

onEachFlink((driver) => {
  const onFlinksOwn = new Map<string, Outcome>();
  let shoal: ProcessCluster;
  let flink: Rest;

  async function run({ plan, config, isDealt }: Case): Promise<Outcome> {
    const job = new Exchange(driver(), flink, plan);
    const sums = await job.run(config);
    expect(sums.map(({ hasLastWatermark }) => hasLastWatermark)).not.toContain(false);
    // Flink keeps no order among the subpartitions of a range.
    const comparable = (one: Sum): unknown => ({ ...one, inOrder: plan.reducers === 0 || one.inOrder });
    const { vertices } = await flink.job(job.id);
    return {
      sums: isDealt ? total(sums) : sums.map(comparable),
      records: total(sums).records,
      writtenBytes: vertices[0]!.metrics['write-bytes'],
    };
  }

  async function pushedBytes(): Promise<number> {
    const read = shoal.workers.map((one) => readMetric(one, 'shoal_worker_pushed_bytes_total'));
    return sum(await Promise.all(read), Number);
  }

  beforeAll(async () => {
    shoal = await ProcessCluster.start();
    flink = await driver().miniCluster(CLUSTER);
    for (const [name, one] of Object.entries(CASES)) onFlinksOwn.set(name, await run(one));
    flink = await driver().miniCluster({ ...CLUSTER, ...onShoal(shoal), 'shoal.compression.codec': 'none' });
  });
  afterAll(() => shoal.stop());

  test.each(Object.keys(CASES))('%s', async (name) => {
    const { plan, times = 1 } = CASES[name]!;
    const { maps, records, recordBytes } = new Exchange(driver(), flink, plan).plan;
    const before = await pushedBytes();
    const [outcome, expected] = [await run(CASES[name]!), onFlinksOwn.get(name)!];
    expect(outcome.sums).toEqual(expected.sums);
    expect(outcome.records).toBe(maps * records * times);
    expect(outcome.writtenBytes).toBe(expected.writtenBytes);

    // Each record is stored in two copies, however many read it.
    const stored = 2 * maps * records * recordBytes;
    const pushed = (await pushedBytes()) - before;
    expect(pushed).toBeGreaterThan(stored);
    expect(pushed).toBeLessThan(1.4 * stored + 200_000);
    await emptied(shoal);
  });

  test('has let the scheduler choose fewer reducers than subpartitions, but more than one', () => {
    for (const [name, { plan, isDealt }] of Object.entries(CASES)) {
      if (plan.reducers !== 0 || isDealt) continue;
      const { length } = onFlinksOwn.get(name)!.sums as Sum[];
      expect(length, name).toBeGreaterThan(1);
      expect(length, name).toBeLessThan(12);
    }
  });

  test('has given back every network buffer', async () => {
    await expect.poll(() => flink.networkBuffersInUse()).toBe(0);
  });
});
