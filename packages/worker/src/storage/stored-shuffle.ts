import type { Logger } from 'pino';
import { sum } from '#common/collections';
import { MANIFEST_PARTITION } from '#common/protocol/batch';
import type { Interval, ShuffleUsage } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { coalesce, ignore } from '#common/runtime/waiting';
import type { WorkerMetrics } from '../metrics.ts';
import type { Attempts } from './copies/attempts.ts';
import { Copies, type Copy } from './copies/copy.ts';
import type { FlushQueue } from './flush/flush-queue.ts';
import { writeBlock } from './flush/write-block.ts';
import { BatchList } from './index/batch-list.ts';
import { type Block, BlockIndex, type PageCache } from './index/block-index.ts';
import {
  ATTEMPT_COST_BYTES,
  blockCostBytes,
  type IndexMemory,
  STREAM_COST_BYTES,
} from './index/index-memory.ts';
import { PartitionSizes } from './index/partition-sizes.ts';
import { FewAttempts, type Selection } from './index/selection.ts';
import type { Medium, ScannedShuffle } from './medium/medium.ts';
import type { Arena, Reservation } from './pool/arena.ts';
import { PooledBatches } from './pool/pooled-batches.ts';
import { isKnownDamage, type Plan } from './read-batches.ts';
import { recoverBlocks } from './recovery.ts';
import { reclaim } from './upkeep/reclaim.ts';
import { Scrubber } from './upkeep/scrub.ts';

export interface ShuffleParts {
  readonly store: string;
  readonly medium: Medium;
  readonly arena: Arena;
  readonly pages: PageCache;
  readonly indexMemory: IndexMemory;
  readonly flushQueue: Pick<FlushQueue, 'count' | 'ended'>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: WorkerMetrics;
}

/** These are checked batches of one attempt, with their offsets in a reservation. */
export interface Incoming {
  readonly id: Uint8Array;
  readonly map: number;
  readonly batches: BatchList;
}

/** Owns the copies that one store holds of one shuffle, which share its pooled batches and its segments. */
export class StoredShuffle {
  readonly id: string;
  readonly attempts: Attempts;
  readonly medium: Medium;
  readonly pool: PooledBatches;
  readonly scrubber: Scrubber;
  readonly sizes = new PartitionSizes((copy, span, visit) => this.#scan(copy, span, visit));
  /** Writes out all that is in the pool when it is called. */
  readonly flush = coalesce(() => (this.#lastFlush = this.#flush()));
  /** Flushes, and puts the segments on stable storage. */
  readonly sync = coalesce(async () => {
    await this.flush();
    await this.medium.sync(this.id, () => this.copies().forEach((copy) => copy.markUnchecked()));
  });
  readonly #parts: ShuffleParts;
  readonly #index: BlockIndex;
  readonly #copies: Copies;
  /** This is the shuffle's part of the thread's index memory. */
  #indexBytes = 0;
  /** Each segment has here the size of its holes. */
  #freedBytes = new Map<string, number>();
  #lastFlush = Promise.resolve();
  #usedAt: number;

  constructor(id: string, attempts: Attempts, parts: ShuffleParts) {
    this.id = id;
    this.attempts = attempts;
    this.medium = parts.medium;
    this.#parts = parts;
    const copies = (this.#copies = new Copies(
      { shuffle: id, store: parts.store },
      parts.medium.name,
      attempts,
    ));
    this.#index = new BlockIndex(parts.pages, copies);
    this.#usedAt = parts.clock.wallTime();
    this.pool = new PooledBatches(parts.arena, copies, parts.flushQueue.count.bind(parts.flushQueue, this));
    this.scrubber = new Scrubber({ ...parts, shuffle: id, copies, index: this.#index, pool: this.pool });
  }

  /** A shuffle that no master claims ages from the wall time of its last push or read. */
  get usedAt(): number {
    return this.#usedAt;
  }

  get storedBytes(): number {
    return this.medium.sizeOf(this.id) - sum(this.#freedBytes.values(), (bytes) => bytes);
  }

  usage(): ShuffleUsage {
    const bytes = sum(this.copies(), ({ counted }) => counted.sizeBytes);
    return {
      shuffle: this.id,
      store: this.#parts.store,
      bytes,
      occupiedBytes: this.pool.sizeBytes + this.storedBytes,
      setbacks: null,
    };
  }

  copies(): Copy[] {
    return this.#copies.live();
  }

  find(range: number, epoch: number): Copy | undefined {
    return this.#copies.find(range, epoch);
  }

  findOrCreate(range: number, epoch: number): Copy {
    return this.#copies.findOrCreate(range, epoch);
  }

  /** The copies of an earlier run are sealed, and after an unclean stop they may have holes. */
  recover({ segments, modifiedAt }: ScannedShuffle, wasClean: boolean): void {
    const attemptsBefore = this.attempts.size;
    const found = this.#addBlock.bind(this);
    this.#freedBytes = recoverBlocks({ ...this.#parts, copies: this.#copies, found }, segments);
    this.#countIndex(
      attemptsBefore,
      sum(this.copies(), ({ streams }) => streams.count),
    );
    this.#usedAt = modifiedAt;
    for (const copy of this.copies()) {
      copy.seal();
      if (!wasClean) copy.markUnchecked();
    }
  }

  touch(): void {
    this.#usedAt = this.#parts.clock.wallTime();
  }

  append(copy: Copy, { id, map, batches }: Incoming, position: number, reservation: Reservation): void {
    const [attemptsBefore, streamsBefore] = [this.attempts.size, copy.streams.count];
    const attempt = this.attempts.findOrAdd(id, 0, map);
    let withManifest = false;
    for (let row = 0; row < batches.length; row++)
      withManifest ||= batches.partition(row) === MANIFEST_PARTITION;
    this.sizes.add(copy, attempt, batches);
    copy.record(
      attempt,
      [{ from: position, to: position + batches.length }],
      batches.totalBytes(),
      withManifest,
    );
    this.pool.add(copy, attempt, batches, position, reservation, this.#parts.clock.now());
    this.#countIndex(attemptsBefore, copy.streams.count - streamsBefore);
  }

  async plan(copy: Copy, span: Interval, { wants, few }: Selection, limit = Infinity): Promise<Plan> {
    const plan: Plan = new BatchList();
    const visit = (batches: Plan, row: number): void => {
      if (wants(batches, row)) plan.addFrom(batches, row);
    };
    await this.#scan(copy, span, visit, few, () => plan.length >= limit);
    return plan;
  }

  /** Says whether the copy's last scrub found this batch damaged. */
  isDamaged(copy: Copy, plan: Plan, row: number): boolean {
    return isKnownDamage(this.#index.damageOf(copy), plan, row);
  }

  /** Forgets an attempt that has just been discarded. */
  discard(attempt: number): void {
    const few = new FewAttempts([attempt], this.attempts);
    for (const copy of this.copies()) if (copy.discard(attempt)) this.#index.shrank(copy, few);
    this.pool.removeAttempt(attempt);
  }

  /** The segments go with the last copy. Gives true if that has gone. */
  drop(copies: readonly Copy[]): boolean {
    for (const copy of copies) {
      this.#countIndex(this.attempts.size, -copy.streams.count);
      this.#copies.drop(copy);
      this.#index.shrank(copy);
    }
    if (copies.length > 0) this.pool.removeDropped();
    if (this.#copies.size > 0) return false;
    this.#chargeIndex(-this.#indexBytes);
    this.#index.forget();
    this.medium.remove(this.id);
    return true;
  }

  /** Gives back the space that nobody can read. */
  async reclaim(): Promise<void> {
    if (this.#copies.size > 0) await this.#removeUnusedSegments();
    if (this.#copies.size === 0) return;
    for await (const { path, sizeBytes } of reclaim(this.id, this.#index, this.medium)) {
      this.#freedBytes.set(path, (this.#freedBytes.get(path) ?? 0) + sizeBytes);
      if (this.#copies.size === 0) return;
    }
  }

  /** Only the oldest go, since a later one may say which parts of an earlier one are holes. */
  async #removeUnusedSegments(): Promise<void> {
    const [oldest] = this.medium.pathsOf(this.id);
    if (!oldest || !this.#index.hasWaste || this.#index.pathsInUse().has(oldest)) return;
    const paths = await this.medium.roll(this.id);
    // A block that has just been written may not be in the index yet.
    await this.#lastFlush.catch(ignore);
    const inUse = this.#index.pathsInUse();
    for (const path of paths) {
      if (inUse.has(path) || this.#copies.size === 0) return;
      await this.medium.removeSegment(this.id, path);
      this.#freedBytes.delete(path);
      this.#chargeIndex(-sum(this.#index.forget(path), blockCostBytes));
    }
  }

  /** Visits the batches that the copy has at the moment of the call: those in blocks, and then those in the pool. */
  async #scan(
    copy: Copy,
    span: Interval,
    visit: (batches: Plan, row: number) => void,
    few?: FewAttempts,
    done?: () => boolean,
  ): Promise<void> {
    const pooled = this.pool.list(copy, span, few);
    await this.#index.scan(copy, span, visit, { few, done });
    if (!done?.()) for (let row = 0; row < pooled.length; row++) visit(pooled, row);
  }

  #addBlock(block: Block, freed?: readonly number[]): void {
    this.#index.add(block, freed);
    // A flush may end after the last copy has gone.
    if (this.#copies.size > 0) this.#chargeIndex(blockCostBytes(block));
  }

  #countIndex(attemptsBefore: number, newStreams: number): void {
    this.#chargeIndex(
      (this.attempts.size - attemptsBefore) * ATTEMPT_COST_BYTES + newStreams * STREAM_COST_BYTES,
    );
  }

  #chargeIndex(bytes: number): void {
    this.#indexBytes += bytes;
    this.#parts.indexMemory.usedBytes += bytes;
  }

  async #flush(): Promise<void> {
    if (this.pool.batches === 0) return;
    let written = false;
    try {
      await this.pool.flush(async (batches, stored) => {
        const block = await writeBlock({ ...this.#parts, shuffle: this.id, copies: this.#copies }, batches);
        this.#addBlock(block);
        stored(block);
      });
      written = true;
    } finally {
      this.#parts.flushQueue.ended(written);
    }
  }
}
