// A checksum shows only that a batch is what its writer sent. These refuse what a faulty writer would send.
import { sum } from '#common/collections';
import { ShoalError } from '#common/errors';
import { type Batch, BATCH_HEADER_BYTES, Codec, MANIFEST_PARTITION, payloadOf } from '#common/protocol/batch';
import { checkAttempt } from '#common/protocol/ids';
import {
  checkInteger,
  MAX_BATCH_BYTES,
  MAX_COPY_ATTEMPTS,
  MAX_MANIFEST_BYTES,
  MAX_PAYLOAD_BYTES,
  MAX_SECTIONS,
} from '#common/protocol/limits';
import { decode, type Interval, type Push } from '#common/protocol/messages';
import type { Copy } from '../storage/index.ts';

export function checkPush({ attempt, sections }: Push, payloadBytes: number): void {
  checkAttempt(attempt);
  checkInteger('the number of sections', sections.length, 1, MAX_SECTIONS);
  for (const { sizeBytes } of sections) {
    checkInteger("a section's size", sizeBytes, BATCH_HEADER_BYTES, MAX_PAYLOAD_BYTES);
  }
  if (sum(sections, ({ sizeBytes }) => sizeBytes) !== payloadBytes) {
    throw invalid(`a push's sections do not add up to its payload of ${payloadBytes} bytes`);
  }
}

export function checkBatch(batch: Batch, attempt: string, { partitions, key }: Copy): void {
  const { partition } = batch;
  if (batch.attempt !== attempt) throw invalid('a push holds a batch of another attempt');
  if (batch.rawLength > MAX_BATCH_BYTES)
    throw tooLarge(`a batch may hold ${MAX_BATCH_BYTES} bytes, decompressed`);
  if (partition === MANIFEST_PARTITION) checkManifest(batch, partitions!);
  else if (partition < partitions!.from || partition >= partitions!.to) {
    throw invalid(`partition ${partition} is not in range ${key.range} of ${key.shuffle}`);
  }
}

export function checkAttempts({ streams }: Copy, attempt: string): void {
  if (streams.size >= MAX_COPY_ATTEMPTS && !streams.has(attempt))
    throw tooLarge(`${MAX_COPY_ATTEMPTS} attempts may push to one location`);
}

function checkManifest(batch: Batch, { from, to }: Interval): void {
  if (payloadOf(batch).length > MAX_MANIFEST_BYTES)
    throw tooLarge(`a manifest may have ${MAX_MANIFEST_BYTES} bytes`);
  if (batch.codec !== Codec.none) throw invalid('a manifest must not be compressed');
  const { partitions, batches, records, bytes } = decode('Manifest', payloadOf(batch));
  if ([batches, records, bytes].some(({ length }) => length !== partitions.length) || batches.includes(0)) {
    throw invalid(
      'a manifest must give batches, records and bytes for each non-empty partition, and no other',
    );
  }
  if (partitions.some((partition, at) => partition <= (partitions[at - 1] ?? from - 1) || partition >= to)) {
    throw invalid("a manifest's partitions must ascend, and lie in its range");
  }
}

function tooLarge(limit: string): ShoalError {
  return new ShoalError('LIMIT_EXCEEDED', `${limit}, and no more`);
}

function invalid(message: string): ShoalError {
  return new ShoalError('INVALID_ARGUMENT', message);
}
