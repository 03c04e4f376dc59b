import { randomBytes, randomUUID } from 'node:crypto';
import { expect, it } from 'vitest';
import type { Interval } from '#common/protocol/messages';
import type { ObjectStore, Suffix } from '#common/remote/object-store';
import { probe } from '#common/remote/probe';

const PART_BYTES = 5 * 2 ** 20;

export function soon(): AbortSignal {
  return AbortSignal.timeout(30_000);
}

export async function read(
  store: ObjectStore,
  key: string,
  range: Interval | Suffix = { lastBytes: 2 ** 30 },
  signal = soon(),
): Promise<Buffer> {
  const pieces: Buffer[] = [];
  for await (const piece of (await store.get(key, range, signal)).body) pieces.push(Buffer.from(piece));
  return Buffer.concat(pieces);
}

export async function all<T>(pages: AsyncIterable<readonly T[]>): Promise<T[]> {
  const items: T[] = [];
  for await (const page of pages) items.push(...page);
  return items;
}

export async function keysIn(store: ObjectStore, folder: string): Promise<string[]> {
  return (await all(store.list(folder, soon()))).sort();
}

/** What every store must do. `open` gives one at a prefix of its place, such as `a/b`. */
export function storeContract(open: (prefix: string) => Promise<ObjectStore>): void {
  const fresh = async (prefix: string = randomUUID()): Promise<ObjectStore> => {
    const store = await open(prefix);
    await store.makeFolder('f', soon());
    return store;
  };

  it('gives back any range of an object, and its size', async () => {
    const store = await fresh();
    const bytes = randomBytes(3_000_001);
    // A view must not bring the rest of its buffer along.
    await store.put('f/a', new Uint8Array(bytes.buffer, bytes.byteOffset + 1, 3_000_000), soon());
    const stored = bytes.subarray(1);
    const ranges: [Interval | Suffix, Buffer][] = [
      [{ from: 0, to: 3_000_000 }, stored],
      [{ from: 0, to: 1 }, stored.subarray(0, 1)],
      [{ from: 17, to: 2_500_000 }, stored.subarray(17, 2_500_000)],
      [{ from: 5, to: 5 }, Buffer.alloc(0)],
      [{ lastBytes: 100 }, stored.subarray(-100)],
      [{ lastBytes: 4_000_000 }, stored],
    ];
    for (const [range, expected] of ranges) {
      expect((await read(store, 'f/a', range)).equals(expected), JSON.stringify(range)).toBe(true);
      expect((await store.get('f/a', range, soon())).objectBytes).toBe(3_000_000);
    }
    for (const from of [2_999_999, 3_000_000])
      await expect(read(store, 'f/a', { from, to: 3_000_001 })).rejects.toMatchObject({
        code: 'UNAVAILABLE',
      });
  });

  it('replaces an object, even with an empty one', async () => {
    const store = await fresh();
    await store.makeFolder('f', soon());
    await store.put('f/a', Buffer.from('first'), soon());
    await store.put('f/a', Buffer.alloc(0), soon());
    expect(await read(store, 'f/a')).toHaveLength(0);
  });

  it('shows an upload only once it is complete, whatever the order of its parts', async () => {
    const store = await fresh();
    const bytes = randomBytes(2 * PART_BYTES + 3);
    const upload = await store.beginUpload('f/a', soon());
    const send = (part: number): Promise<void> =>
      upload.send(part, bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES), soon());
    await Promise.all([2, 0, 1].map(send));
    expect(await keysIn(store, 'f')).toEqual([]);
    await expect(read(store, 'f/a')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await upload.complete(soon());
    expect((await read(store, 'f/a')).equals(bytes)).toBe(true);
    expect(await keysIn(store, 'f')).toEqual(['f/a']);
    expect(await all(store.listUnfinished('f', soon()))).toEqual([]);
  });

  it('never completes an upload that lacks its last part', async () => {
    const store = await fresh();
    const upload = await store.beginUpload('f/a', soon());
    await upload.send(0, Buffer.alloc(PART_BYTES), soon());
    await expect(upload.send(1, Buffer.alloc(1), AbortSignal.abort())).rejects.toThrow('given up');
    await expect(upload.complete(soon())).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    await upload.abort(soon());
    expect(await keysIn(store, 'f')).toEqual([]);
    expect(await all(store.listUnfinished('f', soon()))).toEqual([]);
  });

  it("lets a sweeper abort another's upload, which then cannot complete", async () => {
    const prefix = randomUUID();
    const [writer, sweeper] = [await fresh(prefix), await fresh(prefix)];
    await writer.put('f/a', Buffer.from('old'), soon());
    const upload = await writer.beginUpload('f/a', soon());
    await upload.send(0, Buffer.from('new'), soon());
    const found = await all(sweeper.listUnfinished('f', soon()));
    expect(found.map(({ key }) => key)).toEqual(['f/a']);
    await found[0]!.abort(soon());
    await found[0]!.abort(soon());
    await expect(upload.complete(soon())).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(String(await read(writer, 'f/a'))).toBe('old');
  });

  it('lists and removes more than a page of objects, while it lists them', async () => {
    const store = await fresh();
    const keys = Array.from({ length: 1010 }, (_, index) => `f/${1000 + index}`);
    for (let start = 0; start < keys.length; start += 10)
      await Promise.all(keys.slice(start, start + 10).map((key) => store.put(key, Buffer.alloc(0), soon())));
    const seen: string[] = [];
    for await (const page of store.list('f', soon())) {
      expect(page.length).toBeLessThanOrEqual(1000);
      seen.push(...page);
      await store.remove(page.slice(-3), soon());
    }
    expect(seen.sort()).toEqual(keys);
    await store.remove([], soon());
    await store.remove(['f/absent', ...keys], soon());
    expect(await keysIn(store, 'f')).toEqual([]);
  });

  it('keeps to its own prefix and folder', async () => {
    const base = `${randomUUID()}/ shoal é+&%41#`;
    const stores = [await fresh(base), await fresh(`${base}2`), await fresh(`${base}/f`)];
    for (const [index, store] of stores.entries()) {
      await store.makeFolder('f2', soon());
      await store.put('f2/other', Buffer.from('x'), soon());
      await store.put('f/a', Buffer.from([index]), soon());
      await store.beginUpload(`f/upload${index}`, soon());
    }
    const [first, ...others] = stores as [ObjectStore, ...ObjectStore[]];
    expect(await keysIn(first, 'f')).toEqual(['f/a']);
    expect((await all(first.listUnfinished('f', soon()))).map(({ key }) => key)).toEqual(['f/upload0']);
    await first.remove(['f/a'], soon());
    await expect(read(first, 'f/a')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    for (const [index, store] of others.entries())
      expect([...(await read(store, 'f/a'))]).toEqual([index + 1]);
    for (const key of ['../f/a', 'f/../../a', '/f/a', 'f/', 'a'])
      await expect(first.remove([key], soon())).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  });

  it('passes a probe, which leaves nothing', async () => {
    const store = await fresh();
    await Promise.all([1, 2, 3].map(() => probe(store, 'probes', 30_000)));
    expect(await keysIn(store, 'probes')).toEqual([]);
    expect(await all(store.listUnfinished('probes', soon()))).toEqual([]);
  });
}
