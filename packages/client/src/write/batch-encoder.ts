import { createHash } from 'node:crypto';
import { crc32 } from '@node-rs/crc32';
import { BATCH_HEADER_BYTES, Codec, Fragment, MANIFEST_PARTITION, PayloadKind } from '#common/protocol/batch';
import { payloadCrc, writeBatchHeader } from '#common/protocol/batch';
import { encode, type HeavyKey, type StreamLength } from '#common/protocol/messages';
import { lengthBytes, writeLength } from '../batch-payload.ts';
import type { BatchMemory, Allocation } from './batch-memory.ts';
import type { Compressor } from './compressor.ts';

/** What an attempt has written to one partition. */
export interface Tally {
  readonly partition: number;
  batches: number;
  records: number;
  bytes: number;
  /** The checksum covers each record's length and bytes, however they were batched. */
  crc: number;
}

/** The raw payload that a collector has put after the header of `allocation`. */
export interface Filled {
  readonly allocation: Allocation;
  readonly partition: number;
  readonly rawLength: number;
  readonly records: number;
  readonly recordBytes: number;
}

interface EncoderOptions {
  readonly attempt: string;
  readonly map: number;
  /** A shuffle with no compression has none. */
  readonly compressor: Compressor | undefined;
  readonly batchBytes: number;
  readonly memory: BatchMemory;
  readonly emit: (partition: number, allocation: Allocation) => void;
  readonly failed: (error: unknown) => void;
}

/** Numbers, compresses and checksums one attempt's batches, and keeps the tallies for its manifests. */
export class BatchEncoder {
  readonly #options: EncoderOptions;
  readonly #tallies = new Map<number, Tally>();
  /** Ends when the batches that are being compressed, and those behind them, have been emitted. */
  #line: Promise<void> = Promise.resolve();
  #inLine = 0;

  constructor(options: EncoderOptions) {
    this.#options = options;
  }

  /** Every batch so far has been emitted. */
  get idle(): boolean {
    return this.#inLine === 0;
  }

  /** Batches are emitted in the order of these calls. */
  encode(filled: Filled, fragment = 0): void {
    const { compressor, failed } = this.#options;
    const packed = compressor?.pack(rawOf(filled));
    if (this.idle && !(packed instanceof Promise)) return this.#finish(filled, fragment, packed);
    this.#inLine++;
    this.#line = Promise.all([packed, this.#line]).then(([bytes]) => {
      this.#inLine--;
      this.#finish(filled, fragment, bytes);
    });
    this.#line.catch(failed);
  }

  /** A record that no batch can hold gets a run of batches to itself. */
  encodeLarge(partition: number, record: Uint8Array): void {
    const { memory, batchBytes } = this.#options;
    for (let offset = 0, first = true; offset < record.length; first = false) {
      const prefix = first ? lengthBytes(record.length) : 0;
      const piece = record.subarray(offset, (offset += batchBytes - prefix));
      const allocation = memory.reserve(BATCH_HEADER_BYTES + prefix + piece.length);
      if (first) writeLength(allocation.bytes, BATCH_HEADER_BYTES, record.length);
      allocation.bytes.set(piece, BATCH_HEADER_BYTES + prefix);
      const last = offset >= record.length;
      this.encode(
        {
          allocation,
          partition,
          rawLength: prefix + piece.length,
          records: Number(last),
          recordBytes: piece.length,
        },
        (first ? 0 : Fragment.continues) | (last ? 0 : Fragment.goesOn),
      );
    }
  }

  /** Gives the tallies in order of partition. */
  tallies(): Tally[] {
    return [...this.#tallies.values()].sort((a, b) => a.partition - b.partition);
  }

  manifest(tallies: readonly Tally[], streams: StreamLength[], keys: HeavyKey[] = []): Allocation {
    const { attempt, map, memory } = this.#options;
    const payload = encode('Manifest', {
      partitions: tallies.map(({ partition }) => partition),
      batches: tallies.map(({ batches }) => batches),
      records: tallies.map(({ records }) => records),
      bytes: tallies.map(({ bytes }) => bytes),
      streams,
      keys,
    });
    const allocation = memory.reserve(BATCH_HEADER_BYTES + payload.length);
    allocation.bytes.set(payload, BATCH_HEADER_BYTES);
    writeBatchHeader(allocation.bytes, {
      attempt,
      map,
      partition: MANIFEST_PARTITION,
      number: 0,
      records: 0,
      fragment: 0,
      rawLength: payload.length,
      codec: Codec.none,
      kind: PayloadKind.manifest,
    });
    return allocation;
  }

  #finish(filled: Filled, fragment: number, packed: Uint8Array | undefined): void {
    const { allocation, partition, rawLength, records, recordBytes } = filled;
    const { attempt, map, compressor, memory, emit } = this.#options;
    let tally = this.#tallies.get(partition);
    if (!tally)
      this.#tallies.set(partition, (tally = { partition, batches: 0, records: 0, bytes: 0, crc: 0 }));
    tally.records += records;
    tally.bytes += recordBytes;
    if (packed) {
      tally.crc = crc32(rawOf(filled), tally.crc);
      allocation.bytes.set(packed, BATCH_HEADER_BYTES);
    }
    memory.shrink(allocation, BATCH_HEADER_BYTES + (packed?.length ?? rawLength));
    const codec = packed ? compressor!.codec : Codec.none;
    const [number, kind] = [tally.batches++, PayloadKind.records];
    writeBatchHeader(allocation.bytes, {
      rawLength,
      partition,
      map,
      number,
      records,
      codec,
      fragment,
      kind,
      attempt,
    });
    if (!packed) tally.crc = payloadCrc(allocation.bytes, tally.crc);
    emit(partition, allocation);
  }
}

function rawOf({ allocation, rawLength }: Filled): Buffer {
  return allocation.bytes.subarray(BATCH_HEADER_BYTES, BATCH_HEADER_BYTES + rawLength);
}

/** The same for two attempts that wrote the same records to each partition, in the same order. */
export function fingerprintOf(tallies: readonly Tally[]): string {
  const hash = createHash('sha256');
  for (const { partition, records, bytes, crc } of tallies)
    hash.update(`${partition} ${records} ${bytes} ${crc}\n`);
  return hash.digest('hex').slice(0, 32);
}
