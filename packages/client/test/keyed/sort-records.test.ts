import fc from 'fast-check';
import { expect, it } from 'vitest';
import { listOf, SEEDED } from '../../../../test/support/property.ts';
import { temporaryFolder } from '../../../../test/support/temporary-folder.ts';
import { entriesOf } from '../../src/keyed/entries.ts';
import { joinRecord, KEYS_AND_VALUES, KEYS_ONLY, type Layout } from '../../src/keyed/layout.ts';
import { sortRecords } from '../../src/keyed/sort-records.ts';

// Text is Latin-1 throughout, where JavaScript's order of strings is the order of their bytes.
const bytesOf = (text: string): Buffer => Buffer.from(text, 'latin1');
const key = fc
  .tuple(
    fc.constantFrom('', '', 'prefix', 'p'.repeat(40), 'p'.repeat(127), 'p'.repeat(1500)),
    fc.string({ unit: fc.constantFrom('\0', 'a', '\x80', '\xff'), maxLength: 8 }),
  )
  .map((parts) => parts.join(''));

async function sorted(records: Uint8Array[], layout: Layout, memoryBytes: number): Promise<string[]> {
  // They are kept to the end, which shows that none is overwritten.
  const kept = [];
  for await (const batch of sortRecords([records], layout, {
    memoryBytes,
    spillDirectory: temporaryFolder(),
  }))
    kept.push(...batch);
  return kept.map((record) => Buffer.from(record).toString('latin1'));
}

it('sorts by key and keeps the order of equal keys, in memory or through several merges', async () => {
  const property = fc.asyncProperty(
    listOf(key, 300),
    fc.constantFrom(1024, 5000, 2 ** 20),
    async (keys, memoryBytes) => {
      expect(await sorted(keys.map(bytesOf), KEYS_ONLY, memoryBytes)).toEqual(keys.toSorted());
      const pairs = keys.map((text, index) => ({
        text,
        record: joinRecord(bytesOf(text), () => bytesOf(String(-index))),
      }));
      const expected = pairs.toSorted((a, b) => Number(a.text > b.text) - Number(a.text < b.text));
      expect(
        await sorted(
          pairs.map(({ record }) => record),
          KEYS_AND_VALUES,
          memoryBytes,
        ),
      ).toEqual(expected.map(({ record }) => Buffer.from(record).toString('latin1')));
    },
  );
  await fc.assert(property, { ...SEEDED, numRuns: 25, endOnFailure: true });
});

it('sorts keys that differ only after a megabyte, and many that are empty', async () => {
  const long = [...'cab'].map((last) => bytesOf('x'.repeat(2 ** 20) + last));
  const texts = await sorted([...Array<Buffer>(10_000).fill(bytesOf('')), ...long], KEYS_ONLY, 2 ** 22);
  expect([texts.length, texts.map((text) => text.slice(-1)).join('')]).toEqual([10_003, 'abc']);
});

it('gives entries in order to calls that overlap', async () => {
  async function* batches(): AsyncGenerator<[number, number][], void> {
    for (const keys of [[], [1, 2], [3]])
      yield await Promise.resolve(keys.map((one): [number, number] => [one, 0]));
  }
  const entries = entriesOf(batches)[Symbol.asyncIterator]();
  const steps = await Promise.all(Array.from({ length: 5 }, () => entries.next()));
  expect(steps.map((step) => (step.done ? 'end' : step.value[0]))).toEqual([1, 2, 3, 'end', 'end']);
});
