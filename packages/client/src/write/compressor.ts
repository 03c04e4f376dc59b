import { compress, compressSync } from 'lz4-napi';
import { Codec } from '#common/protocol/batch';
import { KIB } from '#common/protocol/limits';
import { LZ4_PREFIX_BYTES } from '../batch-payload.ts';
import { compressZstd } from '../zstd.ts';

const MIN_COMPRESS_BYTES = 128;
/** Compression must save this share, or the batch is stored raw and costs the reader nothing. */
const MIN_SAVING = 1 / 16;
/** For less, the trip to another thread costs more than the work. */
const MIN_BACKGROUND_BYTES = 16 * KIB;

/** Compresses one writer's batches. */
export interface Compressor {
  readonly codec: number;
  /** Gives undefined where it does not pay. `raw` must stay unchanged until a promise settles. */
  pack(raw: Buffer): Uint8Array | undefined | Promise<Uint8Array | undefined>;
}

/** A shuffle with no compression has none. */
export function compressorFor(
  codec: number,
  options: { readonly background: boolean; readonly zstdLevel: number },
): Compressor | undefined {
  if (codec === Codec.lz4) return new Lz4Compressor(options.background);
  if (codec !== Codec.zstd) return undefined;
  return {
    codec,
    pack: (raw) =>
      raw.length < MIN_COMPRESS_BYTES ? undefined : ifItPays(raw, compressZstd(raw, options.zstdLevel)),
  };
}

function ifItPays(raw: Buffer, packed: Uint8Array): Uint8Array | undefined {
  return packed.length <= raw.length * (1 - MIN_SAVING) ? packed : undefined;
}

/** Works on Node's thread pool while that pays, and else at once. */
class Lz4Compressor implements Compressor {
  readonly codec = Codec.lz4;
  readonly #background: boolean;
  /** LZ4 gives up on random bytes almost at once, so those are not worth the trip either. */
  #lastPaid = false;

  constructor(background: boolean) {
    this.#background = background;
  }

  pack(raw: Buffer): ReturnType<Compressor['pack']> {
    if (raw.length < MIN_COMPRESS_BYTES) return undefined;
    if (!this.#background || !this.#lastPaid || raw.length < MIN_BACKGROUND_BYTES)
      return this.#judge(raw, compressSync(raw));
    return compress(raw).then((prefixed) => this.#judge(raw, prefixed));
  }

  #judge(raw: Buffer, prefixed: Buffer): Uint8Array | undefined {
    const packed = ifItPays(raw, prefixed.subarray(LZ4_PREFIX_BYTES));
    this.#lastPaid = packed !== undefined;
    return packed;
  }
}
