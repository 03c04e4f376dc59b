// A checksum shows only that a batch is what its writer sent. These refuse what a faulty writer would send.
import { crc32 } from '@node-rs/crc32';
import { sum } from '#common/collections';
import { ShoalError } from '#common/errors';
import {
  ATTEMPT_OFFSET,
  BATCH_HEADER_BYTES,
  Codec,
  MANIFEST_PARTITION,
  readBatch,
} from '#common/protocol/batch';
import { BundleReader } from '#common/protocol/bundle';
import { checkAttempt } from '#common/protocol/ids';
import {
  checkInteger,
  MAX_BATCH_BYTES,
  MAX_MANIFEST_BYTES,
  MAX_MAPS,
  MAX_PAYLOAD_BYTES,
  MAX_SECTIONS,
} from '#common/protocol/limits';
import type { Interval, Push } from '#common/protocol/messages';
import { CRC_BYTES, Form, readDetails } from '#common/protocol/short-batch';
import { readManifest, unevenManifest } from '../manifest-format.ts';
import { BatchList, type Copy, type Incoming, newRow } from '../storage/index.ts';

/** A bundle may have as many batches as a frame could hold whole. */
const MAX_BUNDLED_BATCHES = Math.floor(MAX_PAYLOAD_BYTES / BATCH_HEADER_BYTES);

export function checkPush({ attempt, sections }: Push, payloadBytes: number): void {
  checkAttempt(attempt);
  checkInteger('the number of sections', sections.length, 1, MAX_SECTIONS);
  for (const { sizeBytes, bundleCrc } of sections)
    checkInteger(
      "a section's size",
      sizeBytes,
      bundleCrc === undefined ? BATCH_HEADER_BYTES : 1,
      MAX_PAYLOAD_BYTES,
    );
  if (sum(sections, ({ sizeBytes }) => sizeBytes) !== payloadBytes) {
    throw invalid(`a push's sections do not add up to its payload of ${payloadBytes} bytes`);
  }
}

/** Checks the sections of pushes, and lists their batches. Each list is valid until the next section is read. */
export class SectionReader {
  readonly #batches = new BatchList();
  readonly #row = newRow();
  #copy!: Pick<Copy, 'partitions' | 'key'>;
  #toSkip = 0;
  #map = 0;

  /** The list leaves out the first `known` batches. It gives undefined if a checksum fails. */
  read(
    copy: Pick<Copy, 'partitions' | 'key'>,
    id: Buffer,
    bytes: Buffer,
    bundleCrc: number | undefined,
    known: number,
  ): Incoming | undefined {
    this.#batches.clear();
    this.#copy = copy;
    this.#toSkip = known;
    this.#map = -1;
    const isIntact =
      bundleCrc === undefined ? this.#readWhole(id, bytes) : this.#readBundle(bytes, bundleCrc);
    return isIntact ? { id, map: this.#map, batches: this.#batches } : undefined;
  }

  #readWhole(id: Buffer, bytes: Buffer): boolean {
    const row = this.#row;
    row.form = Form.whole;
    for (row.offset = 0; row.offset < bytes.length; row.offset += row.sizeBytes) {
      const batch = readBatch(bytes, row.offset);
      if (!batch) return false;
      const { codec, fragment, kind } = batch;
      if (id.compare(batch.bytes, ATTEMPT_OFFSET, BATCH_HEADER_BYTES) !== 0) throw anotherAttempt();
      if (codec > 15 || fragment > 3 || kind > 3 || batch.bytes[31] !== 0)
        throw invalid("a batch's codec, flags or kind is out of range");
      row.partition = batch.partition;
      row.number = batch.number;
      row.sizeBytes = batch.bytes.length;
      row.fragment = fragment !== 0;
      this.#add(bytes, batch.map, codec, batch.rawLength, row.offset + BATCH_HEADER_BYTES);
    }
    return true;
  }

  /** One checksum shows that the bundle is as it was sent. Those of its batches are left to readers and scrubs. */
  #readBundle(bytes: Buffer, crc: number): boolean {
    if (crc32(bytes) !== crc) return false;
    const row = this.#row;
    const reader = new BundleReader(bytes);
    for (let count = 1; reader.next(); count++) {
      const { form, start, end, attempt, map, partition, number } = reader.batch;
      const details = form === Form.detailed ? readDetails(bytes, start, end) : undefined;
      if (count > MAX_BUNDLED_BATCHES) throw tooLarge(`a bundle may have ${MAX_BUNDLED_BATCHES} batches`);
      if (attempt !== 0) throw anotherAttempt();
      if (form === Form.detailed ? !details : end - start < CRC_BYTES)
        throw invalid('a batch in a bundle is cut short');
      const payload = details?.payload ?? start + CRC_BYTES;
      row.form = form;
      row.partition = partition;
      row.number = number;
      row.offset = start;
      row.sizeBytes = end - start;
      row.fragment = details !== undefined && details.fragment !== 0;
      this.#add(
        bytes,
        map,
        details?.codec ?? Codec.none,
        Math.max(details?.rawLength ?? 0, end - payload),
        payload,
      );
    }
    return true;
  }

  #add(bytes: Buffer, map: number, codec: number, rawLength: number, payload: number): void {
    const { partitions, key } = this.#copy;
    const { partition, offset, sizeBytes } = this.#row;
    if (this.#map < 0) checkInteger('map', (this.#map = map), 0, MAX_MAPS - 1);
    if (map !== this.#map) throw anotherMap();
    if (rawLength > MAX_BATCH_BYTES)
      throw tooLarge(`a batch may hold ${MAX_BATCH_BYTES} bytes, decompressed`);
    if (partition === MANIFEST_PARTITION)
      checkManifest(bytes.subarray(payload, offset + sizeBytes), codec, partitions!);
    else if (partition < partitions!.from || partition >= partitions!.to)
      throw invalid(`partition ${partition} is not in range ${key.range} of ${key.shuffle}`);
    if (this.#toSkip-- <= 0) this.#batches.add(undefined, this.#row);
  }
}

export function anotherMap(): ShoalError {
  return invalid('the batches of one attempt must all have the same map');
}

function checkManifest(payload: Buffer, codec: number, { from, to }: Interval): void {
  if (payload.length > MAX_MANIFEST_BYTES) throw tooLarge(`a manifest may have ${MAX_MANIFEST_BYTES} bytes`);
  if (codec !== Codec.none) throw invalid('a manifest must not be compressed');
  const { length, partitions, batches } = readManifest(payload);
  for (let at = 0, least = from; at < length; least = partitions[at++]! + 1) {
    if (batches[at] === 0 || batches[at]! >= 2 ** 31) throw unevenManifest();
    if (partitions[at]! < least || partitions[at]! >= to)
      throw invalid("a manifest's partitions must ascend, and lie in its range");
  }
}

function anotherAttempt(): ShoalError {
  return invalid('a push holds a batch of another attempt');
}

function tooLarge(limit: string): ShoalError {
  return new ShoalError('LIMIT_EXCEEDED', `${limit}, and no more`);
}

function invalid(message: string): ShoalError {
  return new ShoalError('INVALID_ARGUMENT', message);
}
