import type { Logger } from 'pino';
import type { Clock } from '#common/runtime/clock';
import { ignore } from '#common/runtime/waiting';
import type { Arena } from '../pool/arena.ts';
import type { DiskSpace } from './disk-space.ts';
import type { StoredShuffle } from './stored-shuffle.ts';

/** Flushing starts at this share of the pool: late enough for long runs, early enough to take pushes meanwhile. */
const FLUSH_AT = 0.4;
/** A pooled batch also costs heap, so tiny ones are limited by number. */
const MAX_POOLED_BATCHES = 100_000;
const RETRY_AFTER_MS = 2000;

interface FlushOptions {
  readonly arena: Arena;
  readonly clock: Clock;
  readonly log: Logger;
  readonly concurrency: number;
  readonly maxAgeMs: number;
  readonly space: DiskSpace;
}

/** Decides which of one store's shuffles to write out next. */
export class FlushQueue {
  pooledBytes = 0;
  pooledBatches = 0;
  /** The last flush failed, so what is in the pool cannot leave it. */
  blocked = false;
  readonly #options: FlushOptions;
  readonly #holding = new Set<StoredShuffle>();
  /** With the bytes and batches that each has taken. */
  readonly #flushing = new Map<StoredShuffle, { bytes: number; batches: number }>();
  #overdue: StoredShuffle[] = [];
  #retryAt = 0;

  constructor(options: FlushOptions) {
    this.#options = options;
  }

  /** Flushes under way or due. */
  get length(): number {
    return this.#flushing.size + this.#overdue.length;
  }

  /** A shuffle that has few of them is not held up by one that has many. */
  hasTooManyBatches({ pooled }: StoredShuffle): boolean {
    return this.pooledBatches >= MAX_POOLED_BATCHES * (pooled.length < MAX_POOLED_BATCHES / 20 ? 1.25 : 1);
  }

  count(shuffle: StoredShuffle, batches: number, bytes: number): void {
    this.pooledBatches += batches;
    this.pooledBytes += bytes;
    if (shuffle.pooled.length > 0) this.#holding.add(shuffle);
    else this.#holding.delete(shuffle);
    if (this.pooledBatches === 0) this.blocked = false;
  }

  /** Any flush has ended, also one that a sync made past this queue. */
  ended(written: boolean): void {
    this.blocked = !written && this.pooledBatches > 0;
    this.#retryAt = this.#options.clock.now() + RETRY_AFTER_MS;
  }

  /** Queues the shuffles whose oldest batch would pass the age limit before the next tick. */
  tick(periodMs: number): void {
    const oldest = this.#options.clock.now() + periodMs - this.#options.maxAgeMs;
    this.#overdue = [...this.#holding]
      .filter(({ pooledSince }) => this.blocked || pooledSince <= oldest)
      .reverse();
    this.pump();
  }

  pump(): void {
    while (this.#flushing.size < this.#options.concurrency) {
      if (this.blocked && this.#options.clock.now() < this.#retryAt) return;
      const shuffle = this.#needsRoom() ? (this.#largest() ?? this.#overdue.pop()) : this.#overdue.pop();
      if (!shuffle) return;
      if (!this.#flushing.has(shuffle) && shuffle.pooled.length > 0) void this.#flush(shuffle);
    }
  }

  #needsRoom(): boolean {
    const { arena, space } = this.#options;
    const { starved } = arena;
    const capacityBytes = Math.min(arena.capacityBytes, space.maxUnflushedBytes);
    let [leavingBytes, leavingBatches] = [0, 0];
    for (const { bytes, batches } of this.#flushing.values()) {
      leavingBytes += bytes;
      leavingBatches += batches;
    }
    return (
      this.pooledBytes - leavingBytes >= capacityBytes * FLUSH_AT ||
      this.pooledBatches - leavingBatches >= MAX_POOLED_BATCHES * FLUSH_AT ||
      (starved && leavingBytes < (capacityBytes * FLUSH_AT) / 2)
    );
  }

  #largest(): StoredShuffle | undefined {
    let largest: StoredShuffle | undefined;
    for (const shuffle of this.#holding) {
      if (!this.#flushing.has(shuffle) && shuffle.pooledBytes > (largest?.pooledBytes ?? 0))
        largest = shuffle;
    }
    return largest;
  }

  async #flush(shuffle: StoredShuffle): Promise<void> {
    const taken = { bytes: shuffle.pooledBytes, batches: shuffle.pooled.length };
    this.#flushing.set(shuffle, taken);
    this.#options.log.debug(
      { shuffle: shuffle.id, directory: shuffle.store.directory.base, ...taken },
      'flushing',
    );
    // A failure has been reported through the store's health. Its batches stay in the pool, and are still served.
    await shuffle.flush().catch(ignore);
    this.#flushing.delete(shuffle);
    this.pump();
  }
}
