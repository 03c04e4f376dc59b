import { copyBytes } from '#common/bytes';
import { BATCH_HEADER_BYTES } from '#common/protocol/batch';
import { KIB, MIB } from '#common/protocol/limits';
import { lengthBytes, readLength, writeLength } from '../batch-payload.ts';
import { BATCH_OVERHEAD_BYTES } from './batch-memory.ts';
import type { Collector, CollectorOptions } from './collector.ts';

/** Each record follows a link to its partition's next one. */
const LINK_BYTES = 4;
const END = 0;
const FIRST_BYTES = 256 * KIB;
const MAX_BYTES = 2047 * MIB;
/** What a partition costs in the heap, and then as a batch. */
const CHAIN_BYTES = BATCH_OVERHEAD_BYTES + BATCH_HEADER_BYTES;

/**
 * Keeps all records in one buffer, chained by partition, and turns them into batches when it is full, as fast
 * as they are sent.
 * It copies twice, but its memory does not depend on the number of partitions.
 */
export class SortCollector implements Collector {
  readonly openBytes = 0;
  readonly #options: CollectorOptions;
  readonly #limitBytes: number;
  readonly #chains = new Map<number, { first: number; last: number }>();
  #buffer = Buffer.alloc(0);
  #used = 0;
  /** The partitions of a spill that is under way, last first. */
  #backlog: number[] = [];

  constructor(options: CollectorOptions) {
    this.#options = options;
    this.#limitBytes = Math.min(Math.floor(options.budgetBytes), MAX_BYTES);
  }

  get ownBytes(): number {
    return this.#buffer.length;
  }

  get spilling(): boolean {
    return this.#backlog.length > 0;
  }

  add(partition: number, record: Uint8Array): void {
    const size = LINK_BYTES + lengthBytes(record.length) + record.length;
    while (this.spilling) this.spillOne();
    if (this.#used + size > this.#buffer.length) this.#grow(size);
    const buffer = this.#buffer;
    const start = this.#used;
    buffer.writeUInt32LE(END, start);
    buffer.set(record, writeLength(buffer, start + LINK_BYTES, record.length));
    this.#used += size;

    const chain = this.#chains.get(partition);
    if (chain) {
      buffer.writeUInt32LE(start, chain.last);
      chain.last = start;
    } else this.#chains.set(partition, { first: start, last: start });
    const roomBytes = this.#limitBytes - this.#used - this.#chains.size * CHAIN_BYTES;
    if (roomBytes < LINK_BYTES + this.#options.batchBytes) this.beginSpill();
  }

  beginSpill(): void {
    this.#backlog = [...this.#chains.keys()].sort((a, b) => b - a);
  }

  spillOne(): void {
    const partition = this.#backlog.at(-1)!;
    const chain = this.#chains.get(partition);
    const next = chain && this.#sealFrom(partition, chain.first);
    if (next === undefined) {
      this.#chains.delete(partition);
      this.#backlog.pop();
    } else chain!.first = next;
    if (!this.spilling) this.#used = 0;
  }

  flushPartition(partition: number): void {
    let next = this.#chains.get(partition)?.first;
    this.#chains.delete(partition);
    while (next !== undefined) next = this.#sealFrom(partition, next);
  }

  finish(): void {
    this.beginSpill();
    while (this.spilling) this.spillOne();
    this.#buffer = Buffer.alloc(0);
  }

  /** Small maps stay small. Steps are large, so that the buffers left behind add up to little. */
  #grow(size: number): void {
    const wanted = Math.max(FIRST_BYTES, (this.#used + size) * 16);
    const grown = Buffer.allocUnsafeSlow(wanted * 4 > this.#limitBytes ? this.#limitBytes : wanted);
    grown.set(this.#buffer.subarray(0, this.#used));
    this.#buffer = grown;
  }

  /** Encodes one batch of the records from `first` on, and gives the first that did not fit. */
  #sealFrom(partition: number, first: number): number | undefined {
    const { memory, encoder, batchBytes } = this.#options;
    const buffer = this.#buffer;
    let [rawLength, records, recordBytes] = [0, 0, 0];
    let next: number | undefined = first;
    while (next !== undefined) {
      const length = readLength(buffer, next + LINK_BYTES);
      if (rawLength + lengthBytes(length) + length > batchBytes) break;
      rawLength += lengthBytes(length) + length;
      recordBytes += length;
      records++;
      const link: number = buffer.readUInt32LE(next);
      next = link === END ? undefined : link;
    }

    const allocation = memory.reserve(BATCH_HEADER_BYTES + rawLength);
    const { bytes } = allocation;
    for (
      let at = BATCH_HEADER_BYTES, record = first;
      at < bytes.length;
      record = buffer.readUInt32LE(record)
    ) {
      const from = record + LINK_BYTES;
      const length = readLength(buffer, from);
      at = copyBytes(buffer, from, from + lengthBytes(length) + length, bytes, at);
    }
    encoder.encode({ allocation, partition, rawLength, records, recordBytes });
    return next;
  }
}
