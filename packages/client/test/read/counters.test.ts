import fc from 'fast-check';
import { expect, it } from 'vitest';
import { type BatchHeader, Fragment } from '#common/protocol/batch';
import type { ManifestReply } from '#common/protocol/messages';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import { Counters } from '../../src/read/counters.ts';

function header(map: number, partition: number, number: number, fragment = 0): BatchHeader {
  return { map, partition, number, fragment, attempt: '', rawLength: 0, records: 0, codec: 0, kind: 0 };
}

function answer(attempt: number, counts: number[]): ManifestReply {
  const partitions = [...counts.keys()].filter((partition) => counts[partition]! > 0);
  const [attempts, batches] = [partitions.map(() => attempt), partitions.map((one) => counts[one]!)];
  return { covered: [], to: counts.length, sizes: [], partitions, attempts, batches };
}

const { continues, goesOn } = Fragment;
const flags = listOf(fc.constantFrom([0], [goesOn, continues], [goesOn, goesOn | continues, continues]), 3);
/** By attempt and then by partition, each batch's fragment flags. */
const written = listOf(listOf(flags, 3, 3), 3).map((all) => all.map((one) => one.map((list) => list.flat())));

it('takes each batch once and in order, and one large record at a time, whatever is offered', () => {
  const property = fc.property(written, listOf(below(1000), 200), (attempts, picks) => {
    const batches = attempts.flatMap((partitions, map) =>
      partitions.flatMap((list, partition) => list.map((one, number) => header(map, partition, number, one))),
    );
    const counts = attempts.map((partitions) => partitions.map(({ length }) => length));
    const counters = new Counters(
      counts.map((one, attempt) => answer(attempt, one)),
      3,
    );
    const taken: BatchHeader[] = [];
    const offer = (batch?: BatchHeader): void => {
      if (batch && counters.take(batch.map, batch)) taken.push(batch);
      expect(counters.partition === undefined).toBe(taken.length === batches.length);
    };
    for (const pick of picks) offer(batches[pick % batches.length]);
    // From any state, a pass over a whole copy adds something.
    while (counters.partition !== undefined) {
      const before = taken.length;
      batches.forEach(offer);
      expect(taken.length).toBeGreaterThan(before);
    }

    expect(taken.toSorted((a, b) => a.map - b.map)).toEqual(batches);
    expect(taken).toEqual(taken.toSorted((a, b) => a.partition - b.partition));
    const pieces = taken.filter(({ fragment }) => fragment !== 0);
    expect(
      pieces.filter(({ fragment, map }, at) => fragment & goesOn && pieces[at + 1]!.map !== map),
    ).toEqual([]);
  });
  fc.assert(property, { ...SEEDED, numRuns: 40 });
});

it('says where to resume, also for attempts that have finished, and starts each partition afresh', () => {
  const counters = new Counters([answer(0, [1, 1]), answer(1, [0, 1]), answer(2, [2, 0])], 2);
  counters.take(0, header(0, 0, 0));
  counters.take(2, header(2, 0, 0));
  expect(counters.starts()).toEqual({ startAttempts: [0, 2], startNumbers: [1, 1] });
  counters.take(2, header(2, 0, 1));
  expect([counters.partition, counters.starts()]).toEqual([1, { startAttempts: [], startNumbers: [] }]);
});

it('takes nothing of an unknown attempt, beyond a manifest, or past its last partition', () => {
  const counters = new Counters([answer(0, [1, 1]), answer(1, [1, 1])], 1);
  const offered = [header(-1, 0, 0), header(0, 0, 0), header(0, 0, 1), header(1, 0, 0), header(0, 1, 0)];
  expect(offered.map((batch) => counters.take(batch.map, batch))).toEqual([false, true, false, true, false]);
});
