import type { BatchMemory } from './batch-memory.ts';
import type { BatchEncoder } from './batch-encoder.ts';

/** Gathers records into batches. Each record must fit a batch, with its length. */
export interface Collector {
  /** Memory that it holds outside `BatchMemory`. */
  readonly ownBytes: number;
  /** Memory of `BatchMemory` in batches that are still open. */
  readonly openBytes: number;
  /** It has a backlog to turn into batches. If `add` comes first, that does it all at once. */
  readonly spilling: boolean;
  add(partition: number, record: Uint8Array): void;
  /** Encodes one batch of the backlog. */
  spillOne(): void;
  /** Makes all that it has a backlog, unless encoding it takes no more memory. */
  beginSpill(): void;
  /** Encodes what it has of one partition. */
  flushPartition(partition: number): void;
  /** Encodes everything. It is not used afterwards. */
  finish(): void;
}

export interface CollectorOptions {
  readonly encoder: BatchEncoder;
  readonly memory: BatchMemory;
  readonly batchBytes: number;
  /** The most that it may keep open. */
  readonly budgetBytes: number;
}
