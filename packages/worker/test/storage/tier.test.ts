import { setMaxListeners } from 'node:events';
import { expect, test } from 'vitest';
import { MIB } from '#common/protocol/limits';
import { Bucket } from '../../../../test/simulator/world/bucket.ts';
import { Process, World } from '../../../../test/simulator/world/world.ts';
import { ObjectOutput } from '../../src/storage/tier/object-output.ts';
import { type CachedObject, type Loans, ReadAhead } from '../../src/storage/tier/read-ahead.ts';

const { signal } = new AbortController();
setMaxListeners(0, signal);

function setUp(seed = 1) {
  const [world, bucket] = [new World(seed), new Bucket()];
  const process = new Process(world, 'worker');
  const downloaded = { bytes: 0, inc: (more: number) => void (downloaded.bytes += more) };
  const parts = { store: bucket.of(process), clock: process.clock, signal };
  const readAhead = (budgetBytes: number) =>
    new ReadAhead({ ...parts, budgetBytes, metrics: { downloadedBytes: downloaded as never } });
  const objectsOf = (count: number, bytes: Buffer): CachedObject[] =>
    Array.from({ length: count }, (_, index) => {
      bucket.objects.set(`f/${index}`, bytes);
      return { key: `f/${index}`, sizeBytes: bytes.length, pages: new Map() };
    });
  return { world, bucket, parts, downloaded, readAhead, objectsOf };
}

test.each([
  [1, 1],
  [200, 1],
  [201, 5],
  [300, 5],
  [1234, 27],
])('an object of %d bytes, through 200 of memory, takes %d requests', async (sizeBytes, requests) => {
  const { world, bucket, parts } = setUp(sizeBytes);
  const bytes = world.dice.bytes(sizeBytes);
  const output = new ObjectOutput({ ...parts, memoryBytes: 200, expectedBytes: sizeBytes }, 'f/a', signal);
  await world.run(async () => {
    while (output.position < sizeBytes)
      await output.write(bytes.subarray(output.position, output.position + world.dice.between(1, 260)));
    await output.finish();
  });
  expect(bucket.objects.get('f/a')).toEqual(bytes);
  expect(bucket.requests.writes).toBe(requests);
});

test('an upload that fails is aborted', async () => {
  const { world, bucket, parts } = setUp();
  const output = new ObjectOutput({ ...parts, memoryBytes: 200, expectedBytes: 0 }, 'f/a', signal);
  await world.run(async () => {
    await output.write(Buffer.alloc(250));
    bucket.lostAnswers = 1;
    await expect(output.write(Buffer.alloc(500))).rejects.toMatchObject({ code: 'NO_CAPACITY' });
    expect(bucket.keys()).toEqual(['f/a']);
    output.abandon();
    await world.sleep(1000);
  });
  expect(bucket.keys()).toEqual([]);
});

test.each([1, 8, 25])(
  '%d objects that are read side by side are each fetched once, in few requests, though bits are skipped',
  async (count) => {
    const { world, bucket, downloaded, readAhead, objectsOf } = setUp();
    const [cache, objects] = [readAhead(96 * MIB), objectsOf(count, Buffer.alloc(24 * MIB))];
    const target = Buffer.alloc(300_000);
    await world.run(async () => {
      for (const object of objects) cache.expect(object);
      for (let position = 0; position + target.length <= 24 * MIB; position += target.length + 50_000)
        for (const object of objects) await cache.read(object, position, target);
    });
    expect(downloaded.bytes).toBeLessThanOrEqual(count * 24 * MIB);
    expect((bucket.requests.reads / downloaded.bytes) * 1024 * MIB).toBeLessThan(270);
  },
);

test('a crowd of readers in a tiny cache each get the right bytes, through failures too', async () => {
  const { world, bucket, readAhead, objectsOf } = setUp();
  const bytes = world.dice.bytes(20_000);
  const [cache, objects] = [readAhead(1600), objectsOf(3, bytes)];
  let failures = 0;
  const read = async () => {
    for (let round = 0; round < 10; round++) {
      const [object, position] = [world.dice.pick(objects), world.dice.between(0, 19_000)];
      const target = Buffer.alloc(world.dice.between(1, 1000));
      bucket.away = world.dice.chance(0.02);
      if (world.dice.chance(0.05)) cache.forget(object);
      const loans: Loans = [];
      const parts = await cache.read(object, position, target, loans).catch(() => void failures++);
      await world.sleep(world.dice.between(0, 50));
      if (parts)
        expect(Buffer.concat(parts).equals(bytes.subarray(position, position + target.length))).toBe(true);
      for (const giveBack of loans) giveBack();
    }
  };
  await world.run(() => Promise.all(Array.from({ length: 30 }, read)));
  expect(failures).toBeGreaterThan(0);
  expect(failures).toBeLessThan(100);
});
