import { getOrAdd, sum } from '#common/collections';
import { joinNeighbours } from '#common/data/frame';
import { type Batch, MANIFEST_PARTITION } from '#common/protocol/batch';
import { MIB } from '#common/protocol/limits';
import { coalesce, ignore } from '#common/runtime/waiting';
import type { Lease } from '../pool/arena.ts';
import type { Account } from '../tenants/accounts.ts';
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
  pooled: Entry[] = [];
  pooledBytes = 0;
  /** Copies that were dropped or have discarded an attempt, and may have bytes on disk to give back. */
  readonly wasteful = new Set<Copy>();
  /** Known once the master has assigned a copy. */
  account: Account | undefined;
  /** When the oldest batch in the pool arrived. */
  pooledSince = 0;
  /** The wall time of the last push or read, by which a shuffle that no master claims ages. */
  usedAt: number;
  /** Writes out all that is in the pool when it is called. */
  readonly flush = coalesce(() => this.inTurn(() => this.#writeBlocks()));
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

  get tenant(): string {
    return this.account?.tenant ?? '';
  }

  /** What counts toward quotas. */
  get countedBytes(): number {
    return sum(this.copies.values(), ({ counted }) => counted.sizeBytes);
  }

  /** In the pool and on disk. */
  get occupiedBytes(): number {
    return this.pooledBytes + this.segments.sizeBytes;
  }

  find(range: number, epoch: number): Copy | undefined {
    return this.copies.get(`${range}/${epoch}`);
  }

  copy(range: number, epoch: number): Copy {
    const key = { shuffle: this.id, range, epoch, store: this.store.id };
    return getOrAdd(this.copies, `${range}/${epoch}`, () => new Copy(this, key));
  }

  /** Keeps checked batches of one attempt that lie in `lease`, the first at `position` of its stream. */
  append(copy: Copy, batches: readonly Batch[], position: number, lease: Lease): void {
    if (batches.length === 0) return;
    const stream = copy.stream(batches[0]!.attempt, batches[0]!.map);
    if (this.pooled.length === 0) this.pooledSince = this.store.clock.now();
    let sizeBytes = 0;
    for (const [index, { partition, number, bytes, fragment }] of batches.entries()) {
      const entry: Entry = {
        stream,
        partition,
        number,
        position: position + index,
        sizeBytes: bytes.length,
        fragment: fragment !== 0,
        pooled: { bytes, lease: lease.retain() },
        flushed: undefined,
      };
      stream.hasManifest ||= partition === MANIFEST_PARTITION;
      // An empty array would grow to seventeen places for what is often one batch.
      if (!copy.pooled.get(partition)?.push(entry)) copy.pooled.set(partition, [entry]);
      this.pooled.push(entry);
      sizeBytes += bytes.length;
    }
    stream.held.add(position, position + batches.length);
    stream.length = Math.max(stream.length, position + batches.length);
    copy.grow(stream, batches.length, sizeBytes);
    this.#count(batches.length, sizeBytes);
  }

  /** Forgets an attempt that can never win. */
  discard(attempt: string): void {
    for (const copy of this.copies.values()) {
      const stream = copy.streams.get(attempt);
      if (!stream) continue;
      copy.discard(stream);
      this.wasteful.add(copy);
    }
    this.#unpool(this.pooled.filter(({ stream }) => stream.discarded));
  }

  dropCopy(copy: Copy): void {
    copy.seal();
    copy.dropped = true;
    this.wasteful.add(copy);
    this.store.manifests.forget(copy);
    this.copies.delete(`${copy.key.range}/${copy.key.epoch}`);
    this.#unpool([...copy.pooled.values()].flat());
  }

  /** Resolves when no write is under way. */
  async settled(): Promise<void> {
    await this.#writing.catch(ignore);
  }

  /** Runs a step that appends to the segments, after those before it. */
  inTurn<T>(write: () => Promise<T>): Promise<T> {
    const writing = this.settled().then(write);
    this.#writing = writing;
    return writing;
  }

  async #writeBlocks(): Promise<void> {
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
    const leases = new Set(entries.map(({ pooled }) => pooled!.lease));
    for (const lease of leases) lease.retain();
    const finish = metrics.flushes();
    try {
      const { path, position } = await this.segments.append([
        head,
        index,
        ...joinNeighbours(entries.map((one) => one.pooled!.bytes)),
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
      }
      this.#unpool(entries.filter(({ pooled }) => pooled));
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

  /** Many at once, since each call walks the lists that they leave. */
  #unpool(entries: readonly Entry[]): void {
    if (entries.length === 0) return;
    const leases = entries.map(({ pooled }) => pooled!.lease);
    for (const entry of entries) entry.pooled = undefined;
    const stays = ({ pooled }: Entry): boolean => pooled !== undefined;
    for (const { pooled } of new Set(entries.map(({ stream }) => stream.copy))) {
      for (const [partition, ofPartition] of pooled) {
        if (ofPartition.some(stays)) pooled.set(partition, ofPartition.filter(stays));
        else pooled.delete(partition);
      }
    }
    this.pooled = this.pooled.filter(stays);
    this.#count(-entries.length, -sum(entries, ({ sizeBytes }) => sizeBytes));
    for (const lease of leases) lease.release();
  }

  #count(batches: number, sizeBytes: number): void {
    this.pooledBytes += sizeBytes;
    this.store.flushQueue.count(this, batches, sizeBytes);
  }
}
