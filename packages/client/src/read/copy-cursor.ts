import { streamChunks } from '#common/data/chunk-stream';
import type { Reply } from '#common/data/data-connection';
import { ShoalError } from '#common/errors';
import { type Batch, readBatches } from '#common/protocol/batch';
import { unbundle } from '#common/protocol/bundle';
import { KIB } from '#common/protocol/limits';
import type { Chunk, FetchInit } from '#common/protocol/messages';
import type { CopyWalk, Reading, Source } from './copy-walk.ts';

/** Workers cut chunks to a quarter of the default size. Without more of them in flight, a pause here idles the worker. */
const AHEAD_FACTOR = 2;
const LEAST_SPARE_BYTES = 64 * KIB;

/** Gives the checked batches of one fetch from one copy. It asks for nothing until its first `refill`. */
export class CopyCursor {
  readonly source: Source;
  /** The copy has no more to give, or has failed. */
  ended = false;
  readonly #reading: Reading;
  readonly #walk: CopyWalk;
  readonly #chunks: AsyncGenerator<Reply<Chunk>>;
  #batches: readonly Batch[] = [];
  #at = 0;
  #damaged = false;
  #payload: Buffer | undefined;

  /** `rest` says what is left to fetch by then. The cursors of one read share how far it asks ahead. */
  constructor(reading: Reading, walk: CopyWalk, source: Source, rest: () => FetchInit, cursors: number) {
    const { view, pinned, signal, borrow } = reading;
    const { settings, spares } = view.session;
    const { key, endpoint, connection } = source;
    this.source = source;
    this.#reading = reading;
    this.#walk = walk;
    const request = (): FetchInit => ({ key, attempts: pinned.nameFor(endpoint), bundles: true, ...rest() });
    const lend = (sizeBytes: number): Buffer =>
      spares.take(Math.max(LEAST_SPARE_BYTES, 2 ** Math.ceil(Math.log2(sizeBytes)))).subarray(0, sizeBytes);
    this.#chunks = streamChunks(connection, 'fetch', request, {
      ahead: Math.ceil((settings['fetch.chunk.maxReqsInFlight'] * AHEAD_FACTOR) / cursors),
      timeoutMs: settings['fetch.chunk.timeout'],
      signal,
      allocate: borrow ? lend : undefined,
    });
  }

  /** Gives the next batch of the current chunk, and leaves it there. */
  peek(): Batch | undefined {
    return this.#at < this.#batches.length ? this.#batches[this.#at] : undefined;
  }

  skip(): void {
    this.#at++;
  }

  /** Gets the next chunk. The caller must be done with the last one's batches. It throws what no other copy would mend. */
  async refill(): Promise<void> {
    this.release();
    try {
      if (this.#damaged) throw new ShoalError('UNAVAILABLE', 'a batch failed its checksum');
      const step = await this.#chunks.next();
      if (step.done) this.ended = true;
      else this.#load(step.value);
    } catch (error) {
      this.ended = true;
      this.#walk.failed(this.source, error);
    }
  }

  /** Lets go of the current chunk, whose buffer a read that borrows then uses again. */
  release(): void {
    if (this.#reading.borrow && this.#payload?.length)
      this.#reading.view.session.spares.give(Buffer.from(this.#payload.buffer));
    [this.#payload, this.#batches, this.#at] = [undefined, [], 0];
  }

  async close(): Promise<void> {
    await this.#chunks.return(undefined);
  }

  #load({ message, payload }: Reply<Chunk>): void {
    const { view, pinned } = this.#reading;
    const { batches, whole } = readBatches(
      message.bundle ? unbundle(payload, pinned.attempts.bytes) : payload,
    );
    [this.#payload, this.#batches, this.#damaged] = [payload, batches, !whole];
    if (!whole) view.damage.report(this.source.key.range);
  }
}
