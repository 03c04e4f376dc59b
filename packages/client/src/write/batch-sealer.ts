import { createHash } from 'node:crypto';
import { crc32 } from '@node-rs/crc32';
import { BATCH_HEADER_BYTES, Codec, Fragment, MANIFEST_PARTITION, PayloadKind } from '#common/protocol/batch';
import { payloadCrc, writeBatchHeader } from '#common/protocol/batch';
import { encode, type StreamLength } from '#common/protocol/messages';
import { lengthBytes, writeLength } from '../record-length.ts';
import type { BatchMemory, Slot } from './batch-memory.ts';
import type { Compressor } from './compressor.ts';

/** What an attempt has written to one partition. */
export interface Tally {
  readonly partition: number;
  batches: number;
  records: number;
  bytes: number;
  /** Over each record's length and bytes, however they were batched. */
  crc: number;
}

/** The raw payload that a collector has put after the header of `slot`. */
export interface Filled {
  readonly slot: Slot;
  readonly partition: number;
  readonly rawLength: number;
  readonly records: number;
  readonly recordBytes: number;
}

interface SealerOptions {
  readonly attempt: string;
  readonly map: number;
  /** Undefined for a shuffle with no compression. */
  readonly compressor: Compressor | undefined;
  readonly batchBytes: number;
  readonly memory: BatchMemory;
  readonly emit: (partition: number, slot: Slot) => void;
  readonly failed: (error: unknown) => void;
}

/** Numbers, compresses and checksums one attempt's batches, and keeps the tallies for its manifests. */
export class BatchSealer {
  readonly #options: SealerOptions;
  readonly #tallies = new Map<number, Tally>();
  /** Ends when the batches that are being compressed, and those behind them, have been emitted. */
  #line: Promise<void> = Promise.resolve();
  #inLine = 0;

  constructor(options: SealerOptions) {
    this.#options = options;
  }

  /** Every batch so far has been emitted. */
  get idle(): boolean {
    return this.#inLine === 0;
  }

  /** Batches are emitted in the order of these calls. */
  seal(filled: Filled, fragment = 0): void {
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
  sealLarge(partition: number, record: Uint8Array): void {
    const { memory, batchBytes } = this.#options;
    for (let offset = 0, first = true; offset < record.length; first = false) {
      const prefix = first ? lengthBytes(record.length) : 0;
      const piece = record.subarray(offset, (offset += batchBytes - prefix));
      const slot = memory.reserve(BATCH_HEADER_BYTES + prefix + piece.length);
      if (first) writeLength(slot.bytes, BATCH_HEADER_BYTES, record.length);
      slot.bytes.set(piece, BATCH_HEADER_BYTES + prefix);
      const last = offset >= record.length;
      this.seal(
        {
          slot,
          partition,
          rawLength: prefix + piece.length,
          records: Number(last),
          recordBytes: piece.length,
        },
        (first ? 0 : Fragment.continues) | (last ? 0 : Fragment.goesOn),
      );
    }
  }

  /** In order of partition. */
  tallies(): Tally[] {
    return [...this.#tallies.values()].sort((a, b) => a.partition - b.partition);
  }

  manifest(tallies: readonly Tally[], streams: StreamLength[]): Slot {
    const { attempt, map, memory } = this.#options;
    const payload = encode('Manifest', {
      partitions: tallies.map(({ partition }) => partition),
      batches: tallies.map(({ batches }) => batches),
      records: tallies.map(({ records }) => records),
      bytes: tallies.map(({ bytes }) => bytes),
      streams,
    });
    const slot = memory.reserve(BATCH_HEADER_BYTES + payload.length);
    slot.bytes.set(payload, BATCH_HEADER_BYTES);
    writeBatchHeader(slot.bytes, {
      ...{ attempt, map, partition: MANIFEST_PARTITION, number: 0, records: 0, fragment: 0 },
      ...{ rawLength: payload.length, codec: Codec.none, kind: PayloadKind.manifest },
    });
    return slot;
  }

  #finish(filled: Filled, fragment: number, packed: Buffer | undefined): void {
    const { slot, partition, rawLength, records, recordBytes } = filled;
    const { attempt, map, memory, emit } = this.#options;
    let tally = this.#tallies.get(partition);
    if (!tally)
      this.#tallies.set(partition, (tally = { partition, batches: 0, records: 0, bytes: 0, crc: 0 }));
    tally.records += records;
    tally.bytes += recordBytes;
    if (packed) {
      tally.crc = crc32(rawOf(filled), tally.crc);
      slot.bytes.set(packed, BATCH_HEADER_BYTES);
    }
    memory.shrink(slot, BATCH_HEADER_BYTES + (packed?.length ?? rawLength));
    const codec = packed ? Codec.lz4 : Codec.none;
    const [number, kind] = [tally.batches++, PayloadKind.records];
    writeBatchHeader(slot.bytes, {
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
    if (!packed) tally.crc = payloadCrc(slot.bytes, tally.crc);
    emit(partition, slot);
  }
}

function rawOf({ slot, rawLength }: Filled): Buffer {
  return slot.bytes.subarray(BATCH_HEADER_BYTES, BATCH_HEADER_BYTES + rawLength);
}

/** The same for two attempts that wrote the same records to each partition, in the same order. */
export function fingerprintOf(tallies: readonly Tally[]): string {
  const hash = createHash('sha256');
  for (const { partition, records, bytes, crc } of tallies)
    hash.update(`${partition} ${records} ${bytes} ${crc}\n`);
  return hash.digest('hex').slice(0, 32);
}
