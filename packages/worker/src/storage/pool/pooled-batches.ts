import { sum } from '#common/collections';
import { MIB } from '#common/protocol/limits';
import type { Interval } from '#common/protocol/messages';
import type { Copies, Copy } from '../copies/copy.ts';
import { BatchList } from '../index/batch-list.ts';
import type { Block } from '../index/block-index.ts';
import type { FewAttempts } from '../index/selection.ts';
import type { Arena, Reservation } from './arena.ts';
import { Run } from './run.ts';

/** Offsets within a block have 31 bits. */
const MAX_BLOCK_BYTES = 512 * MIB;

/** Holds one shuffle's batches from their append until they are flushed or dropped. */
export class PooledBatches {
  readonly #arena: Arena;
  readonly #copies: Copies;
  readonly #changed: (batches: number, sizeBytes: number) => void;
  /** The oldest comes first. Only the open one takes more. */
  #runs: Run[] = [];
  #open: Run | undefined;
  #batches = 0;
  #sizeBytes = 0;

  constructor(arena: Arena, copies: Copies, changed: (batches: number, sizeBytes: number) => void) {
    this.#arena = arena;
    this.#copies = copies;
    this.#changed = changed;
  }

  get batches(): number {
    return this.#batches;
  }

  get sizeBytes(): number {
    return this.#sizeBytes;
  }

  /** No batch has waited since before this time. */
  get oldestAt(): number {
    return this.#runs[0]?.openedAt ?? Infinity;
  }

  holds(copy: Copy): boolean {
    return this.#runs.some((run) => run.holds(copy));
  }

  /** The offsets of `batches` are in the reservation. */
  add(
    copy: Copy,
    attempt: number,
    batches: BatchList,
    position: number,
    reservation: Reservation,
    now: number,
  ): void {
    if (!this.#open || this.#open.sizeBytes + reservation.bytes.length > MAX_BLOCK_BYTES)
      this.#runs.push((this.#open = new Run(this.#arena, this.#copies, now)));
    this.#open.add(copy, attempt, batches, position, reservation);
    this.#recount();
  }

  /** Lists a copy's batches in these partitions, each attempt's in order of arrival. */
  list(copy: Copy, span: Interval, few?: FewAttempts): BatchList<Run> {
    const batches = new BatchList<Run>();
    for (const run of this.#runs) run.list(copy, span, few, batches);
    return batches;
  }

  /**
   * Has `write` store each run that is here now as a block. It must call `stored` in the step in which it indexes the block,
   * so that no plan sees a batch twice or not at all. After a failure the rest stays here.
   */
  async flush(
    write: (batches: BatchList<Run>, stored: (block: Block) => void) => Promise<void>,
  ): Promise<void> {
    this.#open = undefined;
    for (const run of [...this.#runs]) {
      if (run.batches === 0) continue;
      const batches = run.beginWrite();
      try {
        await write(batches, (block) => {
          run.moveTo(block, batches);
          this.#recount();
        });
      } finally {
        run.endWrite();
        run.freeRemoved();
      }
    }
  }

  removeAttempt(attempt: number): void {
    this.#remove((run) => run.removeAttempt(attempt));
  }

  removeDropped(): void {
    this.#remove((run) => run.removeWhere((copy) => this.#copies.at(copy).dropped));
  }

  /** Freed memory may let a waiting push in, so the counts must be right first. */
  #remove(from: (run: Run) => void): void {
    const runs = this.#runs;
    runs.forEach(from);
    this.#recount();
    for (const run of runs) run.freeRemoved();
  }

  #recount(): void {
    if (this.#open?.batches === 0) this.#open = undefined;
    this.#runs = this.#runs.filter((run) => run.batches > 0);
    const batches = sum(this.#runs, (run) => run.batches) - this.#batches;
    const sizeBytes = sum(this.#runs, (run) => run.sizeBytes) - this.#sizeBytes;
    this.#batches += batches;
    this.#sizeBytes += sizeBytes;
    this.#changed(batches, sizeBytes);
  }
}
