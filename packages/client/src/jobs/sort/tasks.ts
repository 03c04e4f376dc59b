import { open } from 'node:fs/promises';
import {
  codecs,
  keyValue,
  openShuffle,
  rangePartitioner,
  type Shuffle,
  type ShuffleHandle,
  type Writer,
} from '../../index.ts';
import { ShoalError } from '#common/errors';
import { MAX_RECORD_BYTES, MIB } from '#common/protocol/limits';
import { explainingFailure } from '#common/runtime/file-error';
import { serveTasks } from '../task-process.ts';
import { NEWLINE, readLineBlocks, type Piece } from './line-reader.ts';
import { LineWriter } from './line-writer.ts';

const LINE_LIMITS = { blockBytes: MIB, maxLineBytes: MAX_RECORD_BYTES };

export interface Attachment {
  readonly handle: ShuffleHandle;
  readonly master: string;
  readonly config: Record<string, string>;
  readonly bounds: readonly string[];
  readonly scratch: string;
  /** What one task sorts in memory. */
  readonly sortBytes: number;
  readonly output: { readonly name: string; readonly stagingPath: string };
}

interface Job extends Attachment {
  readonly shuffle: Shuffle;
  readonly partitionOf: (line: Uint8Array) => number;
}

// `attach` is the first task of every process.
let job: Job;

async function attach(attachment: Attachment): Promise<void> {
  const { handle, master, config, bounds } = attachment;
  job = {
    ...attachment,
    shuffle: await openShuffle(handle, { master, config }),
    partitionOf: rangePartitioner(bounds),
  };
}

/** Pushes each line as a record, which to `keyValue` is a key with no value. Returns the bytes that they add to each partition of the output. */
async function map(task: { map: number; pieces: readonly Piece[] }): Promise<Float64Array> {
  const sizes = new Float64Array(job.shuffle.partitions);
  await using writer = job.shuffle.writer(task.map);
  for (const piece of task.pieces) {
    await explainingFailure(`read ${piece.file.name}`, async () => {
      for await (const block of readLineBlocks(piece, LINE_LIMITS)) await pushLines(block, writer, sizes);
    });
  }
  await writer.commit();
  return sizes;
}

async function pushLines(block: Buffer, writer: Writer, sizes: Float64Array): Promise<void> {
  const { buffer, byteOffset } = block;
  const { partitionOf } = job;
  for (let start = 0; start < block.length;) {
    const length = block.indexOf(NEWLINE, start) - start;
    const line = new Uint8Array(buffer, byteOffset + start, length);
    const partition = partitionOf(line);
    sizes[partition] = (sizes[partition] as number) + length + 1;
    start += length + 1;
    if (!writer.write(partition, line)) await writer.drain();
  }
}

/** Sorts a partition into its place in the output, `[from, to)`. */
async function reduce({
  partition,
  from,
  to,
}: {
  partition: number;
  from: number;
  to: number;
}): Promise<void> {
  const { shuffle, scratch, sortBytes, output } = job;
  const lines = keyValue(shuffle, { key: codecs.bytes }).sorted(partition, {
    memoryBytes: sortBytes,
    spillDirectory: scratch,
  });
  await explainingFailure(`write ${output.name}`, async () => {
    const file = await open(output.stagingPath, 'r+');
    try {
      const writer = new LineWriter(file.fd, from);
      for await (const batch of lines.batches()) for (const entry of batch) writer.add(entry[0]);
      const sizeBytes = writer.flush() - from;
      if (sizeBytes === to - from) return;
      throw new ShoalError('INTERNAL', `partition ${partition} gave ${sizeBytes} bytes, not ${to - from}`);
    } finally {
      await file.close();
    }
  });
}

const tasks = { attach, map, reduce };
export type SortTasks = typeof tasks;
serveTasks(tasks);
