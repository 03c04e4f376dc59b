import type { Batch } from '#common/protocol/batch';
import { checkAborted, ignore } from '#common/runtime/waiting';
import type { RecordBatch } from '../api.ts';
import { BatchDecoder } from './batch-decoder.ts';

/** The batches that a read has taken from one chunk, and the signal that ends the read. */
export interface TakenChunk {
  readonly batches: readonly Batch[];
  readonly signal: AbortSignal;
}

/**
 * Decodes a read's batches one at a time, since a well-compressed chunk is hundreds of times larger decoded.
 * It is no generator because V8 lets a generator's frame keep a stale value alive, here a record of up to 256 MiB.
 */
export class RecordBatches implements AsyncIterableIterator<RecordBatch> {
  readonly #chunks: AsyncGenerator<TakenChunk, void>;
  readonly #decoder = new BatchDecoder();
  #chunk: TakenChunk | undefined;
  #index = 0;
  #turn: Promise<void> = Promise.resolve();

  constructor(chunks: AsyncGenerator<TakenChunk, void>) {
    this.#chunks = chunks;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  /** Overlapping calls take turns, as they would on a generator. */
  next(): Promise<IteratorResult<RecordBatch>> {
    const result = this.#turn.then(this.#advance.bind(this));
    this.#turn = result.then(ignore, ignore);
    return result;
  }

  async return(): Promise<IteratorResult<RecordBatch>> {
    await this.#chunks.return();
    this.#chunk = undefined;
    return { done: true, value: undefined };
  }

  async #advance(): Promise<IteratorResult<RecordBatch>> {
    try {
      for (;;) {
        while (this.#chunk && this.#index < this.#chunk.batches.length) {
          checkAborted(this.#chunk.signal);
          const value = this.#decoder.decode(this.#chunk.batches[this.#index++]!);
          if (value) return { done: false, value };
        }
        this.#chunk = undefined;
        const step = await this.#chunks.next();
        if (step.done) return step;
        [this.#chunk, this.#index] = [step.value, 0];
      }
    } catch (error) {
      await this.return();
      throw error;
    }
  }
}
