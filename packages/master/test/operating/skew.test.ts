import { expect, test } from 'vitest';
import type { Measured } from '#master/operating/partition-sizes';
import { skewOf } from '#master/operating/skew';

function measured(records: ArrayLike<number>, more: Partial<Measured> = {}): Measured {
  const counts = Float64Array.from(records);
  const bytes = counts.map((count) => 10 * count);
  const unknown = new Uint8Array(counts.length);
  const rest = { unknown, silentLocations: 0, uncountedLocations: 0, hasKeys: false };
  return { records: counts, rawBytes: bytes, bytes, ...rest, ...more };
}

const K = 10_000;

test.each([
  {
    records: [K, 18.6 * K, K, K],
    verdict: 'skewed',
    hot: 1,
    says: '1 has 186,000 records, 18.6 times the median',
  },
  { records: [K, 6 * K, K, K, 9 * K], verdict: 'skewed', hot: 2, says: '2 partitions are hot' },
  { records: [0, 0, 0, K, 0, 0, 0, 0], verdict: 'skewed', hot: 1, says: 'all the data. 7 of 8 have nothing' },
  { records: [K, 0], verdict: 'skewed', hot: 1, says: 'all the data' },
  { records: [9 * K, K, 0, 0, 0], verdict: 'skewed', hot: 1, says: '4.5 times the mean' },
  { records: [K, 2 * K, 0, 0, 0, 0], verdict: 'sparse', hot: 0, says: 'fewer keys than partitions' },
  { records: [1, 900, 1], verdict: 'small', hot: 0, says: 'Too small' },
  { records: [K, 2 * K, K], verdict: 'even', hot: 0, says: 'No partition stands out' },
  { records: [K], verdict: 'even', hot: 0, says: 'No partition stands out' },
  { records: [0, 0], verdict: 'empty', hot: 0, says: 'No data' },
])('$records is $verdict', ({ records, verdict, hot, says }) => {
  const { skew } = skewOf(measured(records));
  expect(skew).toMatchObject({ verdict, hotPartitions: hot });
  expect(skew.summary).toContain(says);
});

test('partitions whose location is silent do not pass for empty', () => {
  const silent = { unknown: Uint8Array.of(1, 1, 1, 0, 0), silentLocations: 1 };
  expect(skewOf(measured([0, 0, 0, K, K], silent)).skew).toMatchObject({
    verdict: 'even',
    partition: 3,
    ratio: 1,
  });
});

test('records that some workers have not told are not compared', () => {
  const partly = { bytes: Float64Array.of(2e6, 2e6, 2e6), uncountedLocations: 1 };
  expect(skewOf(measured([K, 0, 0], partly)).skew).toMatchObject({ verdict: 'even', measure: 'bytes' });
});

test('one hot partition among a million shows in the plot', () => {
  const records = new Float64Array(2 ** 20).fill(1);
  records[777_777] = 500;
  const { peaks, partitionsPerPeak, medianBytes, largest } = skewOf(measured(records));
  expect([peaks.length, peaks.indexOf(5000), medianBytes]).toEqual([
    512,
    Math.floor(777_777 / partitionsPerPeak),
    10,
  ]);
  expect(largest[0]).toEqual({ partition: 777_777, bytes: 5000, rawBytes: 5000, records: 500 });
});
