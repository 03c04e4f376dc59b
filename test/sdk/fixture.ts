import { connect, type Application, type ErrorCode, type ReadOptions, type Shuffle, type Span } from 'shoal';
import { startLocalCluster } from 'shoal/local';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';

export type Config = Record<string, string | number | boolean>;
export type Row = readonly [partition: number, record: Uint8Array | string];

export interface SharedCluster {
  readonly address: string;
  /** A new application, detached when the current test ends. */
  connect(config?: Config): Promise<Application>;
  createShuffle(shape: { maps?: number; partitions: number }, config?: Config): Promise<Shuffle>;
}

/** One cluster of real daemons for all the tests of a file. */
export function sharedCluster(options?: Parameters<typeof startLocalCluster>[0]): SharedCluster {
  let cluster: Awaited<ReturnType<typeof startLocalCluster>>;
  beforeAll(async () => {
    cluster = await startLocalCluster(options);
  });
  afterAll(() => cluster.stop());
  return {
    get address() {
      return cluster.address;
    },
    async connect(config) {
      return closedAfterTest(await connect({ master: cluster.address, name: 'test', config }));
    },
    async createShuffle(shape, config) {
      return closedAfterTest(await (await this.connect(config)).createShuffle(shape));
    },
  };
}

export function closedAfterTest<T extends { close(): Promise<void> }>(attachment: T): T {
  onTestFinished(() => attachment.close());
  return attachment;
}

export async function writeMap(
  shuffle: Shuffle,
  map: number,
  rows: Iterable<Row>,
): Promise<{ won: boolean }> {
  await using writer = shuffle.writer(map);
  for (const [partition, record] of rows) {
    if (!writer.write(partition, typeof record === 'string' ? Buffer.from(record) : record))
      await writer.drain();
  }
  return await writer.commit();
}

export interface ReadRecord {
  readonly partition: number;
  readonly map: number;
  readonly bytes: Uint8Array;
}

/** Checks the order of partitions, then sorts maps within each, as their interleaving is not promised. */
export async function readRecords(
  shuffle: Shuffle,
  partitions: number | Span = { from: 0, to: shuffle.partitions },
  options?: ReadOptions,
): Promise<ReadRecord[]> {
  const records: ReadRecord[] = [];
  for await (const batch of shuffle.read(partitions, options)) {
    const { partition, map } = batch;
    const before = records.length;
    if (partition < (records.at(-1)?.partition ?? 0)) expect.fail(`partition ${partition} came out of order`);
    for (const bytes of batch) records.push({ partition, map, bytes });
    if (records.length - before !== batch.length)
      expect.fail("a batch's length is not its number of records");
  }
  return records.sort((a, b) => a.partition - b.partition || a.map - b.map);
}

export async function readTexts(...args: Parameters<typeof readRecords>): Promise<string[]> {
  return (await readRecords(...args)).map(({ bytes }) => Buffer.from(bytes).toString());
}

/** Expects a shuffle to hold exactly these rows, listed by map. It compares bytes faster than `toEqual`. */
export async function expectRows(shuffle: Shuffle, maps: readonly (readonly Row[])[]): Promise<void> {
  const expected = maps
    .flatMap((rows, map) => rows.map(([partition, record]) => ({ partition, map, record })))
    .sort((a, b) => a.partition - b.partition);
  const actual = await readRecords(shuffle);
  expect(actual.length).toBe(expected.length);
  const firstWrong = expected.findIndex(({ partition, map, record }, index) => {
    const got = actual[index]!;
    const bytes = typeof record === 'string' ? Buffer.from(record) : record;
    return got.partition !== partition || got.map !== map || Buffer.compare(got.bytes, bytes) !== 0;
  });
  expect(firstWrong).toBe(-1);
}

/** Expects a call to fail with a `ShoalError`, whether it throws or rejects. */
export async function expectFailure(
  call: () => unknown,
  code: ErrorCode,
  message?: RegExp | string,
): Promise<void> {
  const outcome = Promise.resolve().then(call);
  await expect(outcome).rejects.toMatchObject({ name: 'ShoalError', code });
  if (message) await expect(outcome).rejects.toThrow(message);
}
