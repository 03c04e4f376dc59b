import type { Logger } from 'pino';
import { getOrAdd, sum } from '#common/collections';
import { type Batch, MANIFEST_PARTITION } from '#common/protocol/batch';
import type { Interval, ShuffleUsage } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { coalesce } from '#common/runtime/waiting';
import type { WorkerMetrics } from '../metrics.ts';
import { type Copy, newCopy } from './copies/copy.ts';
import type { FlushQueue } from './flush/flush-queue.ts';
import { writeBlocks } from './flush/write-blocks.ts';
import { BatchList } from './index/batch-list.ts';
import { BlockIndex, type PageCache } from './index/block-index.ts';
import { PartitionSizes } from './index/partition-sizes.ts';
import type { Medium, ScannedShuffle } from './medium/medium.ts';
import type { Reservation } from './pool/arena.ts';
import { PooledBatches } from './pool/pooled-batches.ts';
import { flushedAt, type Plan } from './read-batches.ts';
import { recoverBlocks } from './recovery.ts';
import { reclaim } from './upkeep/reclaim.ts';
import { Scrubber } from './upkeep/scrub.ts';

export interface ShuffleParts {
  readonly store: string;
  readonly medium: Medium;
  readonly pages: PageCache;
  readonly flushQueue: Pick<FlushQueue, 'count' | 'ended'>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: WorkerMetrics;
}

/** Says whether a plan should have a row of this list. */
export type Filter = (batches: Plan, row: number) => boolean;

/** Owns the copies that one store holds of one shuffle, which share its pooled batches and its segments. */
export class StoredShuffle {
  readonly id: string;
  readonly pool: PooledBatches;
  readonly scrubber: Scrubber;
  readonly sizes = new PartitionSizes((copy, span, visit) => this.#scan(copy, span, visit));
  /** Writes out all that is in the pool when it is called. */
  readonly flush = coalesce(() => this.#flush());
  /** Flushes, and puts the segments on stable storage. */
  readonly sync = coalesce(async () => {
    await this.flush();
    await this.#parts.medium.sync(this.id, () => this.copies().forEach((copy) => copy.markUnchecked()));
  });
  readonly #parts: ShuffleParts;
  readonly #index: BlockIndex;
  readonly #copies = new Map<string, Copy>();
  #freedBytes = 0;
  #usedAt: number;

  constructor(id: string, parts: ShuffleParts) {
    this.id = id;
    this.#parts = parts;
    this.#index = new BlockIndex(parts.pages);
    this.#usedAt = parts.clock.wallTime();
    this.pool = new PooledBatches(parts.flushQueue.count.bind(parts.flushQueue, this));
    this.scrubber = new Scrubber({ ...parts, shuffle: id, index: this.#index, pool: this.pool });
  }

  /** A shuffle that no master claims ages from the wall time of its last push or read. */
  get usedAt(): number {
    return this.#usedAt;
  }

  get storedBytes(): number {
    return this.#parts.medium.sizeOf(this.id) - this.#freedBytes;
  }

  usage(): ShuffleUsage {
    const bytes = sum(this.#copies.values(), ({ counted }) => counted.sizeBytes);
    return {
      shuffle: this.id,
      store: this.#parts.store,
      bytes,
      occupiedBytes: this.pool.sizeBytes + this.storedBytes,
    };
  }

  copies(): Copy[] {
    return [...this.#copies.values()];
  }

  find(range: number, epoch: number): Copy | undefined {
    return this.#copies.get(`${range}/${epoch}`);
  }

  findOrCreate(range: number, epoch: number): Copy {
    const { store, medium } = this.#parts;
    return getOrAdd(this.#copies, `${range}/${epoch}`, () =>
      newCopy({ shuffle: this.id, range, epoch, store }, medium.name),
    );
  }

  /** The copies of an earlier run are sealed, and after an unclean stop they may have holes. */
  recover({ segments, modifiedAt }: ScannedShuffle, wasClean: boolean): void {
    const copyOf = this.findOrCreate.bind(this);
    this.#freedBytes = recoverBlocks({ ...this.#parts, index: this.#index, copyOf }, segments);
    this.#usedAt = modifiedAt;
    for (const copy of this.copies()) {
      copy.seal();
      if (!wasClean) copy.markUnchecked();
    }
  }

  touch(): void {
    this.#usedAt = this.#parts.clock.wallTime();
  }

  append(copy: Copy, batches: readonly Batch[], position: number, reservation: Reservation): void {
    const first = batches[0]!;
    this.sizes.add(copy, copy.streams.get(first.attempt), batches);
    const stream = copy.record(
      first,
      [{ from: position, to: position + batches.length }],
      sum(batches, ({ bytes }) => bytes.length),
      batches.some(({ partition }) => partition === MANIFEST_PARTITION),
    );
    this.pool.add(stream, batches, position, reservation, this.#parts.clock.now());
  }

  async plan(copy: Copy, span: Interval, wanted: Filter, limit = Infinity): Promise<Plan> {
    const plan: Plan = new BatchList();
    const visit = (batches: Plan, row: number): void => {
      if (wanted(batches, row)) plan.addFrom(batches, row);
    };
    await this.#scan(copy, span, visit, () => plan.length >= limit);
    return plan;
  }

  /** Whether the copy's last scrub found this batch damaged. */
  isDamaged(copy: Copy, plan: Plan, row: number): boolean {
    const flushed = flushedAt(plan, row);
    return flushed !== undefined && this.#index.isDamaged(copy, this.#index.batchName(...flushed));
  }

  discard(attempt: string): void {
    for (const copy of this.copies()) if (copy.discard(attempt)) this.#index.shrank(copy);
    this.pool.removeDead();
  }

  /** The segments go with the last copy. Gives true if that has gone. */
  drop(copies: readonly Copy[]): boolean {
    for (const copy of copies) {
      copy.drop();
      this.#copies.delete(`${copy.key.range}/${copy.key.epoch}`);
      this.#index.shrank(copy);
    }
    this.pool.removeDead();
    if (this.#copies.size > 0) return false;
    this.#index.evict();
    this.#parts.medium.remove(this.id);
    return true;
  }

  /** Gives back the space that nobody can read. */
  async reclaim(): Promise<void> {
    if (this.#copies.size === 0) return;
    for await (const freedBytes of reclaim(this.id, this.#index, this.#parts.medium)) {
      this.#freedBytes += freedBytes;
      if (this.#copies.size === 0) return;
    }
  }

  /** Visits the batches that the copy has at the moment of the call: those in blocks, and then those in the pool. */
  async #scan(
    copy: Copy,
    span: Interval,
    visit: (batches: Plan, row: number) => void,
    done?: () => boolean,
  ): Promise<void> {
    const pooled = this.pool.list(copy, span);
    await this.#index.scan(copy, span, visit, done);
    if (!done?.()) for (let row = 0; row < pooled.length; row++) visit(pooled, row);
  }

  async #flush(): Promise<void> {
    if (this.pool.batches === 0) return;
    let written = false;
    try {
      await writeBlocks({ ...this.#parts, shuffle: this.id, pool: this.pool, index: this.#index });
      written = true;
    } finally {
      this.#parts.flushQueue.ended(written);
    }
  }
}
