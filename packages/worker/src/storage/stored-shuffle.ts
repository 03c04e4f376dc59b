import { getOrAdd } from '#common/collections';
import { type Batch, MANIFEST_PARTITION } from '#common/protocol/batch';
import { MIB } from '#common/protocol/limits';
import { coalesce, ignore } from '#common/runtime/waiting';
import type { Lease } from '../pool/arena.ts';
import { encodeBlock } from './block-format.ts';
import { type Block, Copy, type Entry, newCacheKey } from './copy.ts';
import type { Segments } from './segments.ts';
import type { Store } from './store.ts';

/** Offsets within a block have 32 bits. */
const MAX_BLOCK_BYTES = 512 * MIB;

/** What one store holds of one shuffle: its copies, which share the pool's batches and the segment files. */
export class StoredShuffle {
  readonly id: string;
  readonly store: Store;
  readonly segments: Segments;
  readonly copies = new Map<string, Copy>();
  /** In the pool, in order of arrival. */
  readonly pooled = new Set<Entry>();
  pooledBytes = 0;
  /** When the oldest batch in the pool arrived. */
  pooledSince = 0;
  /** The wall time of the last push or read, by which a shuffle that no master claims ages. */
  usedAt: number;
  /** Writes out all that is in the pool when it is called. */
  readonly flush = coalesce(() => (this.#writing = this.#writeBlocks()));
  /** Also puts it on stable storage. */
  readonly sync = coalesce(async () => {
    await this.flush();
    await this.segments.sync(async () => {
      await this.store.health.confirmWorking();
      for (const copy of this.copies.values()) copy.unchecked = true;
    });
  });
  #writing: Promise<unknown>;

  /** Nothing is written before `cleared`, the removal of any earlier files of this shuffle. */
  constructor(id: string, store: Store, segments: Segments, cleared: Promise<void>) {
    this.id = id;
    this.store = store;
    this.segments = segments;
    this.#writing = cleared;
    this.usedAt = store.clock.wallTime();
  }

  find(range: number, epoch: number): Copy | undefined {
    return this.copies.get(`${range}/${epoch}`);
  }

  copy(range: number, epoch: number): Copy {
    const key = { shuffle: this.id, range, epoch, store: this.store.id };
    return getOrAdd(this.copies, `${range}/${epoch}`, () => new Copy(this, key));
  }

  /** Keeps a checked batch that lies in `lease`. */
  append(copy: Copy, batch: Batch, position: number, lease: Lease): void {
    const { partition, number, bytes } = batch;
    const stream = copy.stream(batch.attempt, batch.map);
    const entry: Entry = {
      stream,
      partition,
      number,
      position,
      sizeBytes: bytes.length,
      fragment: batch.fragment !== 0,
      pooled: { bytes, lease: lease.retain() },
      flushed: undefined,
    };
    stream.held.add(position);
    stream.length = Math.max(stream.length, position + 1);
    stream.hasManifest ||= partition === MANIFEST_PARTITION;
    if (this.pooled.size === 0) this.pooledSince = this.store.clock.now();
    getOrAdd(copy.pooled, partition, () => new Set()).add(entry);
    this.pooled.add(entry);
    copy.sizeBytes += entry.sizeBytes;
    this.#count(entry, 1);
  }

  /** Frees the pool of an attempt that can never win. What it has flushed goes with the shuffle. */
  discard(attempt: string): void {
    for (const entry of this.pooled) {
      if (entry.stream.attempt !== attempt) continue;
      entry.stream.held.remove(entry.position);
      this.#unpool(entry);
    }
  }

  dropCopy(copy: Copy): void {
    copy.seal();
    copy.dropped = true;
    this.copies.delete(`${copy.key.range}/${copy.key.epoch}`);
    for (const entries of copy.pooled.values()) for (const entry of entries) this.#unpool(entry);
  }

  /** Resolves when no write is under way. */
  async settled(): Promise<void> {
    await this.#writing.catch(ignore);
  }

  async #writeBlocks(): Promise<void> {
    await this.settled();
    const waiting = [...this.pooled];
    const takenAt = this.store.clock.now();
    while (waiting.length > 0) {
      let sizeBytes = 0;
      const tooMany = waiting.findIndex((entry) => (sizeBytes += entry.sizeBytes) > MAX_BLOCK_BYTES);
      const entries = waiting
        .splice(0, tooMany < 0 ? waiting.length : tooMany)
        .filter(({ pooled }) => pooled);
      if (entries.length > 0) await this.#writeBlock(entries);
    }
    this.pooledSince = Math.max(this.pooledSince, takenAt);
  }

  async #writeBlock(entries: Entry[]): Promise<void> {
    const { health, metrics, flushQueue, index: cache } = this.store;
    entries.sort((a, b) => a.partition - b.partition || a.stream.map - b.stream.map);
    const { head, index, dataBytes, pages, streams } = encodeBlock(this.id, entries);
    // The entries may be dropped during the write, and their bytes must outlast it.
    const leases = entries.map(({ pooled }) => pooled!.lease.retain());
    const finish = metrics.flushes();
    try {
      const { path, position } = await this.segments.append([
        head,
        index,
        ...entries.map((one) => one.pooled!.bytes),
      ]);
      const indexPosition = position + head.length;
      const dataPosition = indexPosition + index.length;
      const block: Block = {
        cacheKey: newCacheKey(),
        path,
        position,
        indexPosition,
        dataPosition,
        pages,
        streams,
      };
      this.addBlock(block);
      cache.remember(block, index);
      let offset = 0;
      for (const entry of entries) {
        entry.flushed = { block, offset };
        offset += entry.sizeBytes;
        if (entry.pooled) this.#unpool(entry);
      }
      health.wrote(head.length + index.length + dataBytes);
      metrics.flushedBytes.inc(dataBytes);
      finish();
      flushQueue.ended(true);
    } catch (error) {
      flushQueue.ended(false);
      health.writeFailed(error);
      throw error;
    } finally {
      for (const lease of leases) lease.release();
    }
  }

  addBlock(block: Block): void {
    for (const copy of new Set(block.streams.map((stream) => stream.copy))) copy.blocks.push(block);
  }

  #unpool(entry: Entry): void {
    const { pooled } = entry.stream.copy;
    const ofPartition = pooled.get(entry.partition)!;
    ofPartition.delete(entry);
    if (ofPartition.size === 0) pooled.delete(entry.partition);
    this.pooled.delete(entry);
    this.#count(entry, -1);
    const { lease } = entry.pooled!;
    entry.pooled = undefined;
    lease.release();
  }

  #count({ sizeBytes }: Entry, sign: 1 | -1): void {
    this.pooledBytes += sign * sizeBytes;
    this.store.flushQueue.count(this, sign, sign * sizeBytes);
  }
}
