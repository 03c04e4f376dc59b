// "Writing" and "Reading" of docs/wire-protocol.md, for workers that stay up and have room.
import { createHash, randomBytes } from 'node:crypto';
import { crc32 } from 'node:zlib';
import {
  type Batch,
  cutRecords,
  MANIFEST_PARTITION,
  packBatch,
  recordsOf,
  unpackBatches,
} from './batches.ts';
import { encode } from './schema.ts';
import type { Layout, Location, ManifestReply, Opened, PushReply, Watched } from './schema.ts';
import { type MasterConnection, WorkerConnection } from './transport.ts';

const BATCH_BYTES = 50_000;

function shortSha256(data: string | Buffer): string {
  return createHash('sha256').update(data).digest('hex').slice(0, 32);
}

function newestOf({ locations }: Layout, range: number): Location {
  return locations.findLast((location) => location.range === range)!;
}

/** One attempt at a map. `output` has each partition's records. */
export class Attempt {
  readonly id = randomBytes(16).toString('hex');
  readonly #master: MasterConnection;
  readonly #shape: Opened['shape'];
  readonly #map: number;
  readonly #partitions;
  /** For each range, the batches acknowledged in each epoch. */
  readonly #lengths: Map<number, number>[];
  #layout: Layout;

  constructor(master: MasterConnection, { shape, layout }: Opened, map: number, output: string[][]) {
    this.#master = master;
    this.#shape = shape;
    this.#layout = layout;
    this.#map = map;
    this.#lengths = Array.from(
      { length: Math.ceil(shape.partitions / shape.rangeSize) },
      () => new Map<number, number>(),
    );
    this.#partitions = output
      .map((records, partition) => ({
        partition,
        range: Math.floor(partition / shape.rangeSize),
        records: records.length,
        bytes: Buffer.byteLength(records.join('')),
        payloads: cutRecords(records, BATCH_BYTES),
      }))
      .filter(({ records }) => records > 0);
  }

  /** `afterBatch` runs between pushes. */
  async commit(afterBatch?: (location: Location) => Promise<void>): Promise<unknown> {
    await this.write(afterBatch);
    return this.#master.call('Commit', {
      shuffle: this.#shape.id,
      attempt: this.id,
      map: this.#map,
      fingerprint: this.fingerprint(),
    });
  }

  /** Pushes the batches and the manifests, which is all that an engine's attempt does. */
  async write(afterBatch?: (location: Location) => Promise<void>): Promise<void> {
    const names = { attempt: this.id, map: this.#map };
    for (const { partition, range, payloads } of this.#partitions) {
      for (const [number, payload] of payloads.entries()) {
        await this.#push(range, { ...names, partition, number, ...payload });
        await afterBatch?.(newestOf(this.#layout, range));
      }
    }
    for (const [range, lengths] of this.#lengths.entries()) {
      const written = this.#partitions.filter((one) => one.range === range);
      const raw = encode('Manifest', {
        partitions: written.map(({ partition }) => partition),
        batches: written.map(({ payloads }) => payloads.length),
        records: written.map(({ records }) => records),
        bytes: written.map(({ bytes }) => bytes),
        streams: [...lengths].map(([epoch, length]) => ({ epoch, length })),
      });
      await this.#push(range, {
        ...names,
        partition: MANIFEST_PARTITION,
        number: 0,
        records: 0,
        flags: 0,
        raw,
      });
    }
  }

  fingerprint(): string {
    const lines = this.#partitions.map(({ partition, records, bytes, payloads }) => {
      return `${partition} ${records} ${bytes} ${crc32(Buffer.concat(payloads.map(({ raw }) => raw)))}\n`;
    });
    return shortSha256(lines.join(''));
  }

  async #push(range: number, batch: Batch): Promise<void> {
    const shuffle = this.#shape.id;
    for (;;) {
      const location = newestOf(this.#layout, range);
      const { epoch } = location;
      const position = this.#lengths[range]!.get(epoch) ?? 0;
      const outcome = await pushSection(shuffle, this.id, location, position, packBatch(batch));
      if (outcome === 'STORED') return void this.#lengths[range]!.set(epoch, position + 1);
      if (outcome !== 'CLOSED') throw new Error(`a push was answered ${outcome}`);
      this.#layout = (await this.#master.call('Revive', { shuffle, failed: [{ range, epoch }] })) as Layout;
    }
  }
}

/** Gives the outcome. */
export async function pushSection(
  shuffle: string,
  attempt: string,
  { range, epoch, copies }: Location,
  position: number,
  batches: Buffer,
): Promise<string> {
  const { host, pushPort, store } = copies[0]!;
  using worker = new WorkerConnection(host, pushPort);
  const sections = [{ range, epoch, store, position, sizeBytes: batches.length }];
  const { reply } = await worker.request('push', { shuffle, attempt, sections }, batches);
  return (reply as PushReply).results[0]!.outcome;
}

/** Each map's records, from the first or the second copies. Every map must have committed. */
export async function readPartition(
  master: MasterConnection,
  { shape }: Opened,
  partition: number,
  copy: number,
): Promise<string[][]> {
  const { winners, layout } = (await master.call('WatchShuffle', { shuffle: shape.id })) as Watched;
  const ids = winners.sort((a, b) => a.map - b.map).map(({ attempt }) => attempt);
  const attempts = Buffer.from(ids.join(''), 'hex');
  const digest = shortSha256(attempts);
  const partitions = { from: partition, to: partition + 1 };
  const sources = layout.locations
    .filter(({ range }) => range === Math.floor(partition / shape.rangeSize))
    .map(({ range, epoch, copies }) => {
      const { host, fetchPort, store } = copies[copy]!;
      return { host, fetchPort, key: { shuffle: shape.id, range, epoch, store } };
    });

  const expected = new Map<number, number>();
  for (const { host, fetchPort, key } of sources) {
    using worker = new WorkerConnection(host, fetchPort);
    const skip = [...expected.keys()].map((index) => ({ from: index, to: index + 1 }));
    const query = { key, attempts: { digest, attempts }, partitions, skip };
    const answer = (await worker.request('manifests', query)).reply as ManifestReply;
    for (const { from, to } of answer.covered)
      for (let index = from; index < to; index++) expected.set(index, 0);
    answer.attempts.forEach((index, at) => expected.set(index, answer.batches[at]!));
  }

  const taken = ids.map((): Batch[] => []);
  for (const { host, fetchPort, key } of sources) {
    using worker = new WorkerConnection(host, fetchPort);
    const starts = { startAttempts: [...ids.keys()], startNumbers: taken.map(({ length }) => length) };
    let chunk = await worker.request('fetch', {
      cursor: 1,
      key,
      attempts: { digest },
      partitions,
      ...starts,
    });
    for (; ; chunk = await worker.request('next', { cursor: 1 })) {
      for (const batch of unpackBatches(chunk.payload)) {
        const ofAttempt = taken[ids.indexOf(batch.attempt)]!;
        if (batch.number === ofAttempt.length) ofAttempt.push(batch);
      }
      if ((chunk.reply as { last: boolean }).last) break;
    }
  }
  if (taken.some(({ length }, index) => length !== expected.get(index))) {
    throw new Error(`partition ${partition} falls short of its manifests`);
  }
  return taken.map(recordsOf);
}
