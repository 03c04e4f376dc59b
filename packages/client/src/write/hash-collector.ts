import { BATCH_HEADER_BYTES } from '#common/protocol/batch';
import { lengthBytes, writeLength } from '../batch-payload.ts';
import { BATCH_OVERHEAD_BYTES, type Allocation } from './batch-memory.ts';
import type { Collector, CollectorOptions } from './collector.ts';

interface OpenBatch {
  readonly allocation: Allocation;
  end: number;
  records: number;
  recordBytes: number;
}

/** Keeps an open batch per partition, so that each record is copied once. Past its budget it encodes the oldest. */
export class HashCollector implements Collector {
  readonly ownBytes = 0;
  readonly spilling = false;
  readonly #options: CollectorOptions;
  readonly #open = new Map<number, OpenBatch>();
  readonly #allocationBytes: number;
  readonly #maxOpen: number;

  constructor(options: CollectorOptions) {
    this.#options = options;
    this.#allocationBytes = BATCH_HEADER_BYTES + options.batchBytes;
    this.#maxOpen = Math.floor(options.budgetBytes / options.batchBytes);
  }

  get openBytes(): number {
    return this.#open.size * (this.#allocationBytes + BATCH_OVERHEAD_BYTES);
  }

  add(partition: number, record: Uint8Array): void {
    const { length } = record;
    let batch = this.#open.get(partition);
    if (!batch || batch.end + lengthBytes(length) + length > this.#allocationBytes)
      batch = this.#begin(partition);
    const { bytes } = batch.allocation;
    const at = writeLength(bytes, batch.end, length);
    bytes.set(record, at);
    batch.end = at + length;
    batch.records++;
    batch.recordBytes += length;
  }

  flushPartition(partition: number): void {
    const batch = this.#open.get(partition);
    if (batch) this.#encode(partition, batch, batch.allocation);
  }

  spillOne(): void {
    // Its records are in their batches already, so it never has a backlog.
  }

  beginSpill(): void {
    this.finish();
  }

  finish(): void {
    for (const partition of this.#open.keys()) this.flushPartition(partition);
  }

  #begin(partition: number): OpenBatch {
    this.flushPartition(partition);
    const allocation =
      this.#open.size < this.#maxOpen ? this.#options.memory.reserve(this.#allocationBytes) : this.#evict();
    const batch = { allocation, end: BATCH_HEADER_BYTES, records: 0, recordBytes: 0 };
    this.#open.set(partition, batch);
    return batch;
  }

  /** Frees the oldest allocation. Its batch is mostly small, and is copied out so as not to pin a whole allocation in the queue. */
  #evict(): Allocation {
    const [partition, batch] = this.#open.entries().next().value!;
    const small = this.#options.memory.reserve(batch.end);
    small.bytes.set(batch.allocation.bytes.subarray(0, batch.end));
    this.#encode(partition, batch, small);
    return batch.allocation;
  }

  #encode(partition: number, { end, records, recordBytes }: OpenBatch, allocation: Allocation): void {
    this.#open.delete(partition);
    this.#options.encoder.encode({
      allocation,
      partition,
      rawLength: end - BATCH_HEADER_BYTES,
      records,
      recordBytes,
    });
  }
}
