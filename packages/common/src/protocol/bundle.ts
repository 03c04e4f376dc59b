// A bundle is a series of short batches, each after a byte of flags and the varints that those call for.
//
//   bit 0      the batch is detailed, and not plain
//   bit 1      its number follows, and is not 0
//   bits 2-3   its attempt and map are 0: as before, 1: each one higher, 2: given as two differences
//   bits 4-7   how far its partition is above the one before, or 15 if a difference follows
//
// The varints are the partition, the attempt, the map and the number, and always the size of the short batch.
import { BATCH_HEADER_BYTES } from './batch.ts';
import {
  Form,
  newStoredBatch,
  shortBytes,
  shortestForm,
  type StoredBatch,
  wholeBytesAtMost,
  writeShort,
  writeWhole,
} from './short-batch.ts';
import { VarintReader, VarintWriter } from './varints.ts';

const DETAILED = 1;
const NUMBERED = 2;
const NEXT_ATTEMPT = 4;
const OTHER_ATTEMPT = 8;
const FAR = 15;

export class BundleWriter {
  readonly #out: VarintWriter;
  #attempt = 0;
  #map = 0;
  #partition = 0;

  /** A bundle is never larger than its batches are whole. */
  constructor(target: Buffer) {
    this.#out = new VarintWriter(target);
  }

  add(source: Buffer, batch: StoredBatch): void {
    const { start, end, attempt, map, partition, number } = batch;
    const out = this.#out;
    const isWhole = batch.form === Form.whole;
    const form = isWhole ? shortestForm(source, start, end) : batch.form;
    const step = Math.min((partition - this.#partition) >>> 0, FAR);
    const attemptStep = attempt - this.#attempt;
    const inStep = map - this.#map === attemptStep && (attemptStep === 0 || attemptStep === 1);
    out.byte(
      (form === Form.detailed ? DETAILED : 0) |
        (number === 0 ? 0 : NUMBERED) |
        (inStep ? attemptStep * NEXT_ATTEMPT : OTHER_ATTEMPT) |
        (step << 4),
    );
    if (step === FAR) out.change(this.#partition, partition);
    if (!inStep) {
      out.change(this.#attempt, attempt);
      out.change(this.#map, map);
    }
    if (number !== 0) out.number(number);
    out.number(isWhole ? shortBytes(source, start, end, form) : end - start);
    if (isWhole) writeShort(out, source, start, end, form);
    else out.copy(source, start, end);
    this.#attempt = attempt;
    this.#map = map;
    this.#partition = partition;
  }

  finish(): Buffer {
    return this.#out.written();
  }
}

export class BundleReader {
  /** Each call of `next` overwrites this. */
  readonly batch = newStoredBatch();
  readonly #in: VarintReader;

  constructor(bundle: Uint8Array) {
    this.#in = new VarintReader(bundle);
  }

  /** Gives false at the end, and throws if the bundle is cut short. */
  next(): boolean {
    const { batch } = this;
    const input = this.#in;
    if (input.done) return false;
    const flags = input.byte();
    const step = flags >> 4;
    batch.form = flags & DETAILED ? Form.detailed : Form.plain;
    batch.partition = step === FAR ? input.changed(batch.partition) : (batch.partition + step) >>> 0;
    if (flags & OTHER_ATTEMPT) {
      batch.attempt = input.changed(batch.attempt);
      batch.map = input.changed(batch.map);
    } else if (flags & NEXT_ATTEMPT) {
      batch.attempt++;
      batch.map = (batch.map + 1) >>> 0;
    }
    batch.number = flags & NUMBERED ? input.number() >>> 0 : 0;
    batch.start = input.skip(input.number());
    batch.end = input.at;
    return true;
  }
}

/** Bundles whole batches of one attempt, which is then attempt 0. */
export function bundleOf(batches: readonly Buffer[], sizeBytes: number): Buffer {
  const writer = new BundleWriter(Buffer.allocUnsafe(sizeBytes));
  const batch = newStoredBatch();
  for (const bytes of batches) {
    batch.end = bytes.length;
    batch.partition = bytes.readUInt32LE(12);
    batch.map = bytes.readUInt32LE(16);
    batch.number = bytes.readUInt32LE(20);
    writer.add(bytes, batch);
  }
  return writer.finish();
}

/** Gives the batches whole. Where the bundle is damaged, the last of them fails its checksum. */
export function unbundle(bundle: Buffer, ids: Uint8Array): Buffer {
  let sizeBytes = BATCH_HEADER_BYTES;
  visitBundle(bundle, ({ form, start, end }) => (sizeBytes += wholeBytesAtMost(form, end - start)));
  const whole = Buffer.alloc(sizeBytes);
  let at = 0;
  const isSound = visitBundle(bundle, (batch) => (at = writeWhole(whole, at, bundle, batch, ids)));
  return whole.subarray(0, isSound ? at : at + BATCH_HEADER_BYTES);
}

/** Gives false if the bundle is cut short. */
function visitBundle(bundle: Buffer, visit: (batch: StoredBatch) => void): boolean {
  const reader = new BundleReader(bundle);
  try {
    while (reader.next()) visit(reader.batch);
    return true;
  } catch {
    return false;
  }
}
