import { compress, compressSync } from 'lz4-napi';
import { KIB } from '#common/protocol/limits';
import { LZ4_PREFIX_BYTES } from '../batch-payload.ts';

const MIN_COMPRESS_BYTES = 128;
/** Compression must save this share, or the batch is stored raw and costs the reader nothing. */
const MIN_SAVING = 1 / 16;
/** For less, the trip to another thread costs more than the work. */
const MIN_BACKGROUND_BYTES = 16 * KIB;

/** Compresses one writer's batches: on Node's thread pool while that pays, and else at once. */
export class Compressor {
  readonly #background: boolean;
  /** LZ4 gives up on random bytes almost at once, so those are not worth the trip either. */
  #lastPaid = false;

  constructor(background: boolean) {
    this.#background = background;
  }

  /** Gives undefined where it does not pay. `raw` must stay unchanged until a promise settles. */
  pack(raw: Buffer): Buffer | undefined | Promise<Buffer | undefined> {
    if (raw.length < MIN_COMPRESS_BYTES) return undefined;
    if (!this.#background || !this.#lastPaid || raw.length < MIN_BACKGROUND_BYTES)
      return this.#judge(raw, compressSync(raw));
    return compress(raw).then((prefixed) => this.#judge(raw, prefixed));
  }

  #judge(raw: Buffer, prefixed: Buffer): Buffer | undefined {
    const packed = prefixed.subarray(LZ4_PREFIX_BYTES);
    this.#lastPaid = packed.length <= raw.length * (1 - MIN_SAVING);
    return this.#lastPaid ? packed : undefined;
  }
}
