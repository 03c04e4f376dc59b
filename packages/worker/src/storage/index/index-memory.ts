import { describeBytes } from '#common/quota';
import type { Block } from './block-index.ts';

/** These are about what the columns and tables take for each, with the room that they grow into. */
export const ATTEMPT_COST_BYTES = 64;
export const STREAM_COST_BYTES = 12;

export function blockCostBytes({ pages, streams, head }: Block): number {
  return (
    1024 + 36 * pages.length + streams.copies.byteLength + streams.attempts.byteLength + (head?.length ?? 0)
  );
}

/** Counts the memory that one thread takes to know what its stores hold. */
export class IndexMemory {
  usedBytes = 0;
  readonly #limitBytes: number;

  constructor(limitBytes: number) {
    this.#limitBytes = limitBytes;
  }

  get isFull(): boolean {
    return this.usedBytes >= this.#limitBytes;
  }

  describe(): string {
    return (
      `its thread holds as many maps as it can index in ${describeBytes(this.#limitBytes)}: ` +
      'delete shuffles, add workers, or raise rss.worker.index.memory'
    );
  }
}
