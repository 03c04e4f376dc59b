import type { Batch } from '#common/protocol/batch';
import { checkAborted, ignore } from '#common/runtime/waiting';
import type { RecordBatch } from '../api.ts';
import { BatchDecoder } from './batch-decoder.ts';

/** These reads must not be given to anything that takes a batch ahead. */
export const BORROWING_READS = new WeakSet<object>();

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
  #inLine = 0;

  constructor(chunks: AsyncGenerator<TakenChunk, void>) {
    this.#chunks = chunks;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  /** Overlapping calls take turns, as they would on a generator. Most find a batch at hand, and cost one promise. */
  next(): Promise<IteratorResult<RecordBatch>> {
    if (this.#inLine > 0) return this.#inTurn(this.#advance.bind(this));
    try {
      const value = this.#decodeNext();
      return value ? Promise.resolve({ done: false, value }) : this.#inTurn(this.#advance.bind(this));
    } catch (error) {
      return this.#inTurn(this.#fail.bind(this, error));
    }
  }

  async return(): Promise<IteratorResult<RecordBatch>> {
    await this.#chunks.return();
    this.#chunk = undefined;
    return { done: true, value: undefined };
  }

  #inTurn(step: () => Promise<IteratorResult<RecordBatch>>): Promise<IteratorResult<RecordBatch>> {
    this.#inLine++;
    const result = this.#turn.then(step).finally(() => this.#inLine--);
    this.#turn = result.then(ignore, ignore);
    return result;
  }

  /** Gives undefined when the chunk is used up. */
  #decodeNext(): RecordBatch | undefined {
    while (this.#chunk && this.#index < this.#chunk.batches.length) {
      checkAborted(this.#chunk.signal);
      const value = this.#decoder.decode(this.#chunk.batches[this.#index++]!);
      if (value) return value;
    }
    return (this.#chunk = undefined);
  }

  async #advance(): Promise<IteratorResult<RecordBatch>> {
    try {
      for (;;) {
        const value = this.#decodeNext();
        if (value) return { done: false, value };
        const step = await this.#chunks.next();
        if (step.done) return step;
        [this.#chunk, this.#index] = [step.value, 0];
      }
    } catch (error) {
      return this.#fail(error);
    }
  }

  async #fail(error: unknown): Promise<never> {
    await this.return();
    throw error;
  }
}
