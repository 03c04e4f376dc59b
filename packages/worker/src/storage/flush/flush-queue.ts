import type { Logger } from 'pino';
import { sum } from '#common/collections';
import type { Clock } from '#common/runtime/clock';
import { ignore } from '#common/runtime/waiting';
import type { Arena } from '../pool/arena.ts';
import type { PooledBatches } from '../pool/pooled-batches.ts';

/** Flushing starts at this share of the pool: late enough for long runs, early enough to take pushes meanwhile. */
const FLUSH_AT = 0.4;
/** A pooled batch also costs memory outside the pool, so tiny ones are limited by number. */
const MAX_POOLED_BATCHES = 250_000;
const RETRY_AFTER_MS = 2000;

export interface Flushable {
  readonly id: string;
  readonly pool: Pick<PooledBatches, 'batches' | 'sizeBytes' | 'oldestAt'>;
  readonly flush: () => Promise<void>;
}

interface FlushOptions {
  readonly arena: Pick<Arena, 'starved' | 'capacityBytes'>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly directory: string;
  readonly concurrency: number;
  readonly maxAgeMs: number;
  /** A disk that is nearly full allows less than the pool holds. */
  readonly maxUnflushedBytes: () => number;
}

/** Decides which of one store's shuffles to write out next. */
export class FlushQueue {
  readonly #options: FlushOptions;
  readonly #holding = new Set<Flushable>();
  /** Each flush under way has taken these bytes and batches. */
  readonly #flushing = new Map<Flushable, { bytes: number; batches: number }>();
  readonly #backlog = { bytes: 0, batches: 0, blocked: false };
  #overdue: Flushable[] = [];
  #retryAt = 0;

  constructor(options: FlushOptions) {
    this.#options = options;
  }

  /** The backlog is all that waits in the pool. It is `blocked` while the last flush has failed. */
  get backlog(): Readonly<{ bytes: number; batches: number; blocked: boolean }> {
    return this.#backlog;
  }

  /** Counts the flushes that are under way or due. */
  get length(): number {
    return this.#flushing.size + this.#overdue.length;
  }

  /** A shuffle that has few batches is not held up by one that has many. */
  hasTooManyBatches({ pool }: Flushable): boolean {
    return this.#backlog.batches >= MAX_POOLED_BATCHES * (pool.batches < MAX_POOLED_BATCHES / 20 ? 1.25 : 1);
  }

  count(shuffle: Flushable, batches: number, bytes: number): void {
    this.#backlog.batches += batches;
    this.#backlog.bytes += bytes;
    if (shuffle.pool.batches > 0) this.#holding.add(shuffle);
    else this.#holding.delete(shuffle);
    if (this.#backlog.batches === 0) this.#backlog.blocked = false;
  }

  /** A flush has ended. It may be one that a sync made past this queue. */
  ended(written: boolean): void {
    this.#backlog.blocked = !written && this.#backlog.batches > 0;
    this.#retryAt = this.#options.clock.now() + RETRY_AFTER_MS;
  }

  /** Queues the shuffles whose oldest batch would pass the age limit before the next tick. */
  tick(periodMs: number): void {
    const oldest = this.#options.clock.now() + periodMs - this.#options.maxAgeMs;
    const isDue = ({ pool }: Flushable): boolean => pool.oldestAt <= oldest;
    this.#overdue = [...this.#holding].filter((one) => this.#backlog.blocked || isDue(one)).reverse();
    this.pump();
  }

  pump(): void {
    while (this.#flushing.size < this.#options.concurrency) {
      if (this.#backlog.blocked && this.#options.clock.now() < this.#retryAt) return;
      const shuffle = this.#needsRoom() ? (this.#largest() ?? this.#overdue.pop()) : this.#overdue.pop();
      if (!shuffle) return;
      if (!this.#flushing.has(shuffle) && shuffle.pool.batches > 0) void this.#flush(shuffle);
    }
  }

  #needsRoom(): boolean {
    const { arena, maxUnflushedBytes } = this.#options;
    const flushAtBytes = Math.min(arena.capacityBytes, maxUnflushedBytes()) * FLUSH_AT;
    const leavingBytes = sum(this.#flushing.values(), ({ bytes }) => bytes);
    const leavingBatches = sum(this.#flushing.values(), ({ batches }) => batches);
    return (
      this.#backlog.bytes - leavingBytes >= flushAtBytes ||
      this.#backlog.batches - leavingBatches >= MAX_POOLED_BATCHES * FLUSH_AT ||
      (arena.starved && leavingBytes < flushAtBytes / 2)
    );
  }

  #largest(): Flushable | undefined {
    let largest: Flushable | undefined;
    for (const shuffle of this.#holding)
      if (!this.#flushing.has(shuffle) && shuffle.pool.sizeBytes > (largest?.pool.sizeBytes ?? 0))
        largest = shuffle;
    return largest;
  }

  async #flush(shuffle: Flushable): Promise<void> {
    const taken = { bytes: shuffle.pool.sizeBytes, batches: shuffle.pool.batches };
    this.#flushing.set(shuffle, taken);
    this.#options.log.debug(
      { shuffle: shuffle.id, directory: this.#options.directory, ...taken },
      'flushing',
    );
    // A failure shows in the directory's health. Its batches stay in the pool, and are still served.
    await shuffle.flush().catch(ignore);
    this.#flushing.delete(shuffle);
    this.pump();
  }
}
