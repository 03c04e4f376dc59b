import { describe, expect, it } from 'vitest';
import { memoryResult, speedResult, type Round } from '../../src/bench/report.ts';

const round = (shoal: number, baseline?: number): Round => ({
  shoal: { push: shoal, fetch: 1 },
  baseline: baseline === undefined ? null : { push: baseline, fetch: 10 },
});

describe('the results of a benchmark', () => {
  it('takes the median of the ratios, not the ratio of the medians', () => {
    const rounds = [round(100, 1000), round(300, 400), round(900, 1200)];
    expect(speedResult(rounds, 'push', 0.5)).toEqual({
      mibPerSecond: 300,
      baselineMibPerSecond: 1000,
      ratio: 0.75,
      targetRatio: 0.5,
      met: true,
    });
    expect(speedResult(rounds, 'fetch', 0.2)).toMatchObject({ ratio: 0.1, met: false });
  });

  it('gives rates but no verdict without a baseline', () => {
    expect(speedResult([round(100), round(200)], 'push', 0.5)).toMatchObject({
      mibPerSecond: 150,
      baselineMibPerSecond: null,
      ratio: null,
      met: null,
    });
  });

  it('misses a memory budget by one byte', () => {
    expect([memoryResult(100, 100).met, memoryResult(101, 100).met]).toEqual([true, false]);
  });
});
