import { expect, it } from 'vitest';
import { listHoldings } from '#common/protocol/holdings';
import { EVERYTHING } from '../../src/storage/index.ts';
import { attemptOf, batchOf, KEY, onStorage, PARTITIONS, STATE } from '../rig.ts';

it(
  'reads a plan that a flush has overtaken, from pool and disk alike',
  onStorage(async ({ storage, copy, append, read, report }) => {
    await append([batchOf(1, 5), batchOf(1, 2)]);
    await append([batchOf(0, 5)]);
    const early = await storage.plan(copy, PARTITIONS, EVERYTHING);
    const before = await read(early);
    await storage.sync(copy);
    expect(report().poolUsedBytes).toBe(0);
    // Other bytes now lie where the planned ones did.
    for (let number = 0; number < 200; number++) await append([batchOf(2, 7, number)]);
    expect(before.toSorted()).toEqual(['0/5/0', '1/2/0', '1/5/0']);
    expect(await read(early)).toEqual(before);
    expect(await read()).toHaveLength(203);
  }),
);

it(
  'writes a block by partition and then by map, and finds it after a crash',
  onStorage(async ({ storage, copy, append }, restart) => {
    await append([batchOf(1, 5), batchOf(1, 2)]);
    await append([batchOf(0, 5)]);
    await storage.sync(copy);
    await append([batchOf(3, 3)]);
    const after = await restart();
    expect(await after.read()).toEqual(['1/2/0', '0/5/0', '1/5/0']);
    expect(after.copy).toMatchObject({
      sealed: true,
      role: undefined,
      unchecked: true,
      streams: { sizeBytes: 300 },
    });
  }),
);

it(
  'forgets a discarded attempt in the pool, on disk and in the sizes',
  onStorage(async ({ storage, copy, append, read, report }) => {
    await append([batchOf(0, 1), batchOf(0, 1, 1)]);
    await storage.sync(copy);
    await append([batchOf(0, 2)]);
    await append([batchOf(0, 3, 0, attemptOf(0, 1))]);
    expect(await storage.measure(copy)).toEqual([0, 200, 100, 0, 0, 0, 0, 0]);
    storage.discard(KEY.shuffle, Buffer.from(attemptOf(0), 'hex'));
    expect([await read(), report().poolUsedBytes]).toEqual([['0/3/0'], 100]);
    expect(await storage.measure(copy)).toEqual([0, 0, 0, 100, 0, 0, 0, 0]);
  }),
);

it(
  "removes a shuffle's files with its last copy, also in the middle of a flush",
  onStorage(async ({ world, volume, storage, copy, append, read, report }) => {
    const other = storage.assign({ ...KEY, range: 1 }, PARTITIONS, { peer: null, second: false });
    await append([batchOf(0, 0)]);
    await append([batchOf(0, 1)], other);
    await storage.sync(copy);
    storage.drop(other);
    expect(await read()).toEqual(['0/0/0']);
    await append([batchOf(1, 0)]);
    volume.writeDelayMs = 500;
    const syncing = storage.sync(copy);
    await world.sleep(100);
    storage.drop(copy);
    await syncing;
    await world.until('the removal', () => volume.shuffleFiles().length === 0, 5000);
    expect(report()).toMatchObject({ poolUsedBytes: 0, storedBytes: 0 });
    await expect(read()).rejects.toMatchObject({ code: 'NOT_FOUND' });
  }),
);

it(
  'drops only what this master state has issued and does not list',
  onStorage(({ storage }) => {
    const keys = [`${STATE}-2`, `${STATE}-3`, `${'c'.repeat(16)}-1`].map((shuffle) => ({ ...KEY, shuffle }));
    for (const key of keys) storage.assign(key, PARTITIONS, { peer: null, second: false });
    storage.reconcile(STATE, 2, ({ key }) => key.shuffle === KEY.shuffle);
    expect([KEY, ...keys].map((key) => storage.find(key)?.sealed)).toEqual([false, undefined, true, true]);
  }),
);

it(
  'stops claiming a damaged batch, and asks for a top-up until one succeeds',
  onStorage(async ({ volume, storage, copy, append, read }) => {
    await append([batchOf(0, 0), batchOf(0, 1)]);
    await storage.sync(copy);
    volume.segments()[0]!.bytes!.fill(0, volume.segments()[0]!.bytes!.length - 1);
    const checked = await storage.readChecked(copy, await storage.plan(copy, PARTITIONS, EVERYTHING));
    expect(checked.batches.map((batch) => batch?.partition)).toEqual([0, undefined]);
    await checked.scrub;
    expect([await read(), listHoldings(copy.holdings())[0]!.holding!.positions]).toEqual([
      ['0/0/0'],
      [{ from: 0, to: 1 }],
    ]);
    await expect(storage.topUp(copy, () => Promise.reject(new Error('no source')))).rejects.toThrow(
      'no source',
    );
    expect(storage.troubles().damaged).toEqual([copy]);
    await storage.topUp(copy, () => Promise.resolve());
    expect(storage.troubles().damaged).toEqual([]);
  }),
);
