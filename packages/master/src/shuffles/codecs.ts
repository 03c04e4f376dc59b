import { ShoalError } from '#common/errors';
import { Codec, ZSTD_FEATURE } from '#common/protocol/batch';
import type { CreateShuffleRequest, ShuffleShape } from '#common/protocol/messages';

/** A master of the first format would let any client open a zstd shuffle, so none is made while one may yet lead. */
export function settleCodec(
  { codec, preferredCodec, features }: CreateShuffleRequest,
  mastersKnowZstd: boolean,
): number {
  return preferredCodec === Codec.zstd && features.includes(ZSTD_FEATURE) && mastersKnowZstd
    ? Codec.zstd
    : codec;
}

/** Turns a client away before it meets batches that it cannot decode. */
export function checkReadable({ id, codec }: ShuffleShape, features: readonly string[]): void {
  if (codec !== Codec.zstd || features.includes(ZSTD_FEATURE)) return;
  throw new ShoalError(
    'UNSUPPORTED',
    `shuffle ${id} is compressed with zstd, which this client cannot read: ` +
      'upgrade the client, or create the shuffle with rss.compression.codec lz4',
  );
}
