import { uncompressSync } from 'lz4-napi';
import { messageOf, ShoalError } from '#common/errors';
import {
  type Batch,
  BATCH_HEADER_BYTES,
  Codec,
  Fragment,
  PayloadKind,
  payloadOf,
} from '#common/protocol/batch';
import { MAX_BATCH_BYTES, MAX_RECORD_BYTES } from '#common/protocol/limits';
import type { RecordBatch } from '../api.ts';
import { lengthBytes, LZ4_PREFIX_BYTES, readLength } from '../batch-payload.ts';
import { decompressZstd } from '../zstd.ts';

/** Turns checked batches, given in order, into records. */
export class BatchDecoder {
  #large: { readonly record: Uint8Array; filled: number } | undefined;

  /** Gives undefined for all but the last batch of a record that spans several. */
  decode(batch: Batch): RecordBatch | undefined {
    const { partition, map, fragment } = batch;
    if (fragment === 0 && batch.codec === Codec.none && batch.kind === PayloadKind.records)
      return new PackedRecords(batch, batch.bytes, BATCH_HEADER_BYTES);
    let raw = rawPayloadOf(batch);
    if (fragment === 0) return new PackedRecords(batch, raw, 0);

    if (!(fragment & Fragment.continues)) {
      const length = readLength(raw, 0);
      if (length > MAX_RECORD_BYTES) throw malformed(batch, `a record has ${length} bytes`);
      const { buffer } = Buffer.allocUnsafeSlow(length);
      this.#large = { record: new Uint8Array(buffer), filled: 0 };
      raw = raw.subarray(lengthBytes(length));
    }
    const large = this.#large;
    if (!large || large.filled + raw.length > large.record.length)
      throw malformed(batch, 'a fragment does not fit');
    large.record.set(raw, large.filled);
    large.filled += raw.length;
    if (fragment & Fragment.goesOn) return undefined;

    this.#large = undefined;
    if (large.filled < large.record.length) throw malformed(batch, 'a record ends early');
    return { partition, map, length: 1, [Symbol.iterator]: () => [large.record].values() };
  }
}

function rawPayloadOf(batch: Batch): Buffer {
  const { codec, kind, rawLength } = batch;
  if (kind !== PayloadKind.records) throw malformed(batch, "it holds an engine's own stream, not records");
  if (codec === Codec.none) return payloadOf(batch);
  if ((codec !== Codec.lz4 && codec !== Codec.zstd) || rawLength > MAX_BATCH_BYTES)
    throw malformed(batch, `codec ${codec}, ${rawLength} bytes`);
  try {
    return codec === Codec.lz4 ? decompressLz4(batch) : decompressZstd(payloadOf(batch), rawLength);
  } catch (error) {
    throw malformed(batch, messageOf(error));
  }
}

function decompressLz4({ bytes, rawLength }: Batch): Buffer {
  // lz4-napi wants the raw length just before the block. The end of the header, already read, makes room for it.
  const prefixed = bytes.subarray(BATCH_HEADER_BYTES - LZ4_PREFIX_BYTES);
  prefixed.writeUInt32LE(rawLength);
  return uncompressSync(prefixed);
}

/** Its checksum holds, so its writer made it this way, and no other copy will differ. */
function malformed({ map, partition, number }: Batch, why: string): ShoalError {
  return new ShoalError(
    'UNSUPPORTED',
    `cannot decode batch ${number} of map ${map} in partition ${partition}: ${why}`,
  );
}

class PackedRecords implements RecordBatch {
  readonly partition: number;
  readonly map: number;
  readonly length: number;
  readonly #batch: Batch;
  readonly #bytes: Buffer;
  readonly #start: number;

  /** The records fill `bytes` from `start` on. */
  constructor(batch: Batch, bytes: Buffer, start: number) {
    this.partition = batch.partition;
    this.map = batch.map;
    this.length = batch.records;
    this.#batch = batch;
    this.#bytes = bytes;
    this.#start = start;
  }

  [Symbol.iterator](): Iterator<Uint8Array> {
    return new RecordCursor(this.#batch, this.#bytes, this.#start);
  }
}

class RecordCursor implements Iterator<Uint8Array> {
  readonly #batch: Batch;
  readonly #bytes: Buffer;
  readonly #buffer: ArrayBufferLike;
  #offset: number;

  constructor(batch: Batch, bytes: Buffer, offset: number) {
    this.#batch = batch;
    this.#bytes = bytes;
    this.#buffer = bytes.buffer;
    this.#offset = offset;
  }

  next(): IteratorResult<Uint8Array> {
    const bytes = this.#bytes;
    if (this.#offset >= bytes.length) return { done: true, value: undefined };
    const length = readLength(bytes, this.#offset);
    const start = this.#offset + lengthBytes(length);
    this.#offset = start + length;
    if (this.#offset > bytes.length) throw malformed(this.#batch, 'a record runs past its end');
    return { done: false, value: new Uint8Array(this.#buffer, bytes.byteOffset + start, length) };
  }
}
