import { open } from 'node:fs/promises';
import { ShoalError } from '#common/errors';
import { KIB } from '#common/protocol/limits';
import { explainingFailure } from '#common/runtime/file-error';
import { checkAborted } from '#common/runtime/waiting';
import type { Shuffle, Writer } from '../../api.ts';
import { openShuffle } from '../../connect.ts';
import { codecs } from '../../keyed/codecs.ts';
import { keyValue } from '../../keyed/key-value.ts';
import { RECORD_OVERHEAD_BYTES } from '../../keyed/sort-buffer.ts';
import { rangePartitioner } from '../../partitioning/range.ts';
import { NEWLINE, readLineBlocks } from '../files/line-reader.ts';
import type { MapTask, Runner, ShuffleAccess } from '../runner/job.ts';
import { LineWriter } from './line-writer.ts';

export interface Attachment extends ShuffleAccess {
  readonly bounds: readonly string[];
  readonly scratch: string;
  /** What one task sorts in memory. */
  readonly sortBytes: number;
  readonly output: { readonly name: string; readonly stagingPath: string };
}

export type Sizes = Record<'bytes' | 'lines', Float64Array>;

export function newSizes(partitions: number): Sizes {
  return { bytes: new Float64Array(partitions), lines: new Float64Array(partitions) };
}

/** The partition belongs in the output's bytes from `from` up to `to`. */
export interface ReduceTask {
  readonly partition: number;
  readonly lines: number;
  readonly from: number;
  readonly to: number;
}

/** Runs a sort's tasks, one at a time, in the calling process. */
export class SortRunner implements Runner<Sizes, ReduceTask> {
  readonly #job: Attachment;
  readonly #shuffle: Shuffle;
  readonly #signal: AbortSignal | undefined;
  readonly #partitionOf: (line: Uint8Array) => number;

  private constructor(job: Attachment, shuffle: Shuffle, signal: AbortSignal | undefined) {
    this.#job = job;
    this.#shuffle = shuffle;
    this.#signal = signal;
    this.#partitionOf = rangePartitioner(job.bounds);
  }

  static async attach(job: Attachment, signal?: AbortSignal): Promise<SortRunner> {
    const { handle, master, config } = job;
    return new SortRunner(job, await openShuffle(handle, { master, config, signal }), signal);
  }

  /** Pushes each line as a record, which to `keyValue` is a key with no value. It gives what they add to each partition. */
  async map({ map, pieces }: MapTask): Promise<Sizes> {
    const signal = this.#signal;
    const sizes = newSizes(this.#shuffle.partitions);
    await using writer = this.#shuffle.writer(map);
    for (const piece of pieces) {
      await explainingFailure(`read ${piece.file.name}`, async () => {
        for await (const block of readLineBlocks(piece)) {
          checkAborted(signal);
          for (let at = 0; (at = this.#pushLines(block, at, writer, sizes)) >= 0;)
            await writer.drain({ signal });
        }
      });
    }
    await writer.commit({ signal });
    return sizes;
  }

  /** Sorts a partition into its place in the output. */
  async reduce({ partition, lines, from, to }: ReduceTask): Promise<void> {
    const { scratch, sortBytes, output } = this.#job;
    const sorted = keyValue(this.#shuffle, { key: codecs.bytes }).sorted(partition, {
      // Memory that is reserved and not used still brings a collection nearer.
      memoryBytes: Math.min(sortBytes, KIB + to - from + lines * RECORD_OVERHEAD_BYTES),
      spillDirectory: scratch,
      signal: this.#signal,
    });
    await explainingFailure(`write ${output.name}`, async () => {
      const file = await open(output.stagingPath, 'r+');
      try {
        const writer = new LineWriter(file.fd, from);
        for await (const batch of sorted.batches()) writer.addKeys(batch);
        const sizeBytes = writer.flush() - from;
        if (sizeBytes === to - from) return;
        throw new ShoalError('INTERNAL', `partition ${partition} gave ${sizeBytes} bytes, not ${to - from}`);
      } finally {
        await file.close();
      }
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#shuffle.close();
  }

  /** Gives where to go on once the writer has drained, or -1 when all are written and it need not. */
  #pushLines(block: Buffer, start: number, writer: Writer, sizes: Sizes): number {
    const { buffer, byteOffset } = block;
    while (start < block.length) {
      const length = block.indexOf(NEWLINE, start) - start;
      const line = new Uint8Array(buffer, byteOffset + start, length);
      const partition = this.#partitionOf(line);
      sizes.bytes[partition]! += length + 1;
      sizes.lines[partition]!++;
      start += length + 1;
      if (!writer.write(partition, line)) return start;
    }
    return -1;
  }
}
