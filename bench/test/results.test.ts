import { describe, expect, it } from 'vitest';
import type { Shuffle } from '#client/index';
import { compare } from '../runner/compare.ts';
import { type Heading, type Report, summarize } from '../runner/result.ts';
import { readAndCheck, sourceOf, startOf, workloadOf } from '../rig/workload.ts';

const PUSH: Heading = {
  id: 'push',
  title: 'Push',
  unit: 'MiB/s',
  better: 'higher',
  against: 'C',
  target: 0.5,
};
const IDLE: Heading = { id: 'idle', title: 'Idle', unit: 'MiB', better: 'lower', target: 100 };
const TIME: Heading = { id: 'time', title: 'Time', unit: 'ms', better: 'lower' };

const rounds = (...pairs: [number, number?][]) => pairs.map(([value, baseline]) => ({ value, baseline }));

describe('a result', () => {
  it('takes the median of the ratios, not the ratio of the medians', () => {
    expect(summarize(PUSH, rounds([100, 1000], [300, 400], [900, 1200]))).toMatchObject({
      value: { median: 300 },
      baseline: { median: 1000 },
      ratio: { median: 0.75, min: 0.1, max: 0.75 },
      met: true,
    });
  });

  it('is not judged without its baseline, or without its figure', () => {
    expect(summarize(PUSH, rounds([100], [200]))).toMatchObject({
      value: { median: 150 },
      ratio: null,
      met: null,
    });
    expect([NaN, 100, 101].map((value) => summarize(IDLE, rounds([value])).met)).toEqual([null, true, false]);
  });
});

it.each<[string, Heading, [number, number?][], [number, number?][], string[]]>([
  ['a slower machine', PUSH, [[800, 1000]], [[400, 500]], ['same']],
  ['a lower ratio on a faster machine', PUSH, [[800, 1000]], [[1200, 2000]], ['regressed']],
  [
    'a ratio within the earlier range',
    PUSH,
    [
      [5, 10],
      [8, 10],
      [9, 10],
    ],
    [[6, 10]],
    ['same'],
  ],
  ['a higher ratio', PUSH, [[8, 10]], [[10, 10]], ['improved']],
  ['more memory', IDLE, [[80]], [[95]], ['regressed']],
  ['a bare time', TIME, [[10]], [[50]], []],
])('a comparison, given %s', (_, heading, before, now, verdicts) => {
  const [earlier, later] = [before, now].map(
    (pairs) => ({ results: [summarize(heading, rounds(...pairs))] }) as unknown as Report,
  );
  expect(compare(earlier!, later!).map(({ verdict }) => verdict)).toEqual(verdicts);
});

it('the check of a read finds a record that is missing, repeated, out of order or changed', async () => {
  const workload = workloadOf(3 * 64, { partitions: 1, recordBytes: 64 });
  const [a, b, c] = [0, 1, 2].map((number) =>
    Buffer.from(sourceOf().subarray(startOf(number, 64)).subarray(0, 64)),
  );
  const check = (records: unknown[], everyByte = false): Promise<void> => {
    const shuffle = { read: () => [Object.assign(records, { map: 0, partition: 0 })] } as unknown as Shuffle;
    return readAndCheck(shuffle, workload, { from: 0, to: 1 }, everyByte);
  };
  await check([a, b, c], true);
  for (const records of [
    [a, b],
    [a, b, b],
    [a, c, b],
    [a, b, c, c],
  ])
    await expect(check(records)).rejects.toThrow();
  b![30]!++;
  await expect(check([a, b, c], true)).rejects.toThrow('record 1 of map 0');
});
