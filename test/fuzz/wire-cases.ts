// Each case throws if a decoder gives something wrong, or fails with anything but an error of Shoal's own.
import assert from 'node:assert/strict';
import { crc32 } from 'node:zlib';
import { compressSync } from 'lz4-napi';
import protobuf from 'protobufjs';
import { BatchDecoder } from '#client/read/batch-decoder';
import { compressZstd, loadZstd } from '#client/zstd';
import { checkHello, frameParts, FrameType, helloFrame } from '#common/data/frame';
import { FrameReader } from '#common/data/frame-reader';
import { ShoalError } from '#common/errors';
import {
  type Batch,
  BATCH_HEADER_BYTES,
  Codec,
  MANIFEST_PARTITION,
  PayloadKind,
} from '#common/protocol/batch';
import {
  type BatchHeader,
  payloadOf,
  readBatch,
  readBatches,
  writeBatchHeader,
} from '#common/protocol/batch';
import { checkBulk } from '#common/protocol/bulk';
import { bundleOf, unbundle } from '#common/protocol/bundle';
import { MAX_BATCH_BYTES, MAX_RECORD_BYTES } from '#common/protocol/limits';
import { decode, encode } from '#common/protocol/messages';
import { checkPush, SectionReader } from '#worker/push/push-checks';
import type { Copy } from '#worker/storage/index';
import type { Dice } from '../support/dice.ts';
import { mutate } from './mutate.ts';

export const ATTEMPT = 'ab'.repeat(16);
const COPY = { partitions: { from: 10, to: 50 }, key: { shuffle: 's', range: 0 } } as Copy;

/** Gives undefined for a clean refusal. */
export function refusable<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch (error) {
    if (error instanceof ShoalError && error.code !== 'INTERNAL') return undefined;
    throw error;
  }
}

await loadZstd();

const PACKERS = {
  [Codec.none]: (raw: Buffer) => raw,
  [Codec.lz4]: (raw: Buffer) => compressSync(raw).subarray(4),
  [Codec.zstd]: (raw: Buffer) => compressZstd(raw, 1),
};

function checkSection(bytes: Buffer, bundleCrc?: number) {
  return new SectionReader().read(COPY, Buffer.from(ATTEMPT, 'hex'), bytes, bundleCrc, 0);
}

export function batchOf(payload: Uint8Array, header: Partial<BatchHeader>): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(BATCH_HEADER_BYTES), payload]);
  const defaults = { partition: 10, map: 0, number: 0, records: 0, codec: 0, fragment: 0, kind: 0 };
  writeBatchHeader(bytes, { ...defaults, rawLength: payload.length, attempt: ATTEMPT, ...header });
  return bytes;
}

function recordsBatch(dice: Dice, number: number): { records: Buffer[]; bytes: Buffer } {
  const records = Array.from({ length: dice.between(1, 6) }, () =>
    Buffer.alloc(dice.between(0, 200), dice.bytes(3)),
  );
  const raw = Buffer.concat(records.map((record) => protobuf.Writer.create().bytes(record).finish()));
  const codec = dice.pick(Object.values(Codec));
  const stored = PACKERS[codec](raw);
  return {
    records,
    bytes: batchOf(stored, { number, codec, rawLength: raw.length, records: records.length }),
  };
}

function recordsIn(batch: Batch): Buffer[] {
  return [...(new BatchDecoder().decode(batch) ?? [])].map((record) => Buffer.from(record));
}

/** However the bytes are cut up, the frames given are those that the bytes spell, and their messages decode or are refused. */
export function frameCase(dice: Dice): void {
  const payload = recordsBatch(dice, 0).bytes;
  const push = encode('Push', { shuffle: 's', attempt: ATTEMPT, sections: [{ sizeBytes: payload.length }] });
  const query = encode('ManifestQuery', {
    attempts: { attempts: dice.bytes(32) },
    skip: [{ to: 1 }],
    partitions: { to: 9 },
  });
  const frames = [frameParts(FrameType.push, 1, push, [payload]), frameParts(FrameType.manifests, 2, query)];
  const hello = Buffer.concat(helloFrame(''));
  const body = Buffer.concat([...dice.pick(frames), ...dice.pick(frames), ...dice.pick(frames)]);
  const bytes = dice.chance(0.1)
    ? mutate(Buffer.concat([hello, body]), dice)
    : Buffer.concat([hello, mutate(body, dice)]);

  const given: Uint8Array[] = [];
  const failures: ShoalError[] = [];
  const reader = new FrameReader({
    begin({ type, id, message, payloadBytes }) {
      refusable(() => checkPush(decode('Push', message), payloadBytes));
      refusable(() => checkBulk(message, 2));
      refusable(() => decode('ManifestQuery', message));
      const destination = Buffer.allocUnsafe(payloadBytes);
      return {
        parts: [destination],
        arrived() {
          // Damage can turn the hello into that of a peer which sends no checksums.
          const { checksums } = checkHello(
            bytes.subarray(0, 16),
            bytes.subarray(16, 16 + bytes.readUInt32LE(8)),
          );
          const prefix = Buffer.from(Uint32Array.of(type, id, message.length, payloadBytes).buffer);
          given.push(
            ...(checksums ? frameParts(type, id, message, [destination]) : [prefix, message, destination]),
          );
        },
      };
    },
    resume: () => assert.fail('nothing paused it'),
    violated: (error) => void failures.push(error),
    closed: () => assert.fail('nothing closed it'),
  });
  for (let at = 0, length; at < bytes.length; at += length) {
    const target = reader.target();
    length = bytes.copy(target, 0, at, at + Math.min(target.length, dice.between(1, 300)));
    if (!reader.received(target, length)) break;
  }
  assert.deepEqual(
    failures.filter(({ code }) => code === 'INTERNAL'),
    [],
  );
  const whole = Buffer.concat(given);
  const start = whole.length > 0 ? 16 + bytes.readUInt32LE(8) : 0;
  assert.ok(whole.equals(bytes.subarray(start, start + whole.length)), 'a frame was not in the input');
}

/** Damage gives only records that were written. A batch that was wrong before its checksum gives bounded ones. */
export function batchCase(dice: Dice): void {
  const written = [0, 1, 2].map((number) => recordsBatch(dice, number));
  for (const batch of readBatches(mutate(Buffer.concat(written.map(({ bytes }) => bytes)), dice)).batches)
    assert.deepEqual(recordsIn(batch), written[batch.number]!.records);

  const honest = readBatch(recordsBatch(dice, 0).bytes)!;
  const lie = dice.pick([
    {},
    {},
    { rawLength: dice.pick([0, 7, 2 ** 22, 2 ** 31]) },
    { fragment: dice.between(1, 3) },
    { codec: dice.pick([Codec.lz4, Codec.zstd, 7]) },
  ]);
  const forged = readBatch(batchOf(mutate(payloadOf(honest), dice), { ...honest, ...lie }))!;
  refusable(() => checkSection(forged.bytes));
  const sizeBytes = Buffer.concat(refusable(() => recordsIn(forged)) ?? []).length;
  assert.ok(sizeBytes <= (forged.fragment ? MAX_RECORD_BYTES : MAX_BATCH_BYTES));
  if (forged.codec !== Codec.none) assert.ok(sizeBytes <= forged.rawLength);
}

/** A damaged bundle gives a reader only records that were written, and a worker only batches that lie within it. */
export function bundleCase(dice: Dice): void {
  const written = [0, 1, 2].map((number) => recordsBatch(dice, number));
  const bundle = mutate(
    bundleOf(
      written.map(({ bytes }) => bytes),
      8192,
    ),
    dice,
  );
  for (const batch of readBatches(unbundle(bundle, Buffer.from(ATTEMPT, 'hex'))).batches)
    assert.deepEqual(recordsIn(batch), written[batch.number]!.records);
  const taken = refusable(() => checkSection(bundle, crc32(bundle)))?.batches;
  for (const row of taken?.rows() ?? [])
    assert.ok(taken!.offset(row) + taken!.sizeBytes(row) <= bundle.length);
}

/** One that a worker takes is one that readers can use. */
export function manifestCase(dice: Dice): void {
  const partitions = Array.from({ length: 40 }, (_, index) => 10 + index).filter(() => dice.chance(0.3));
  const counts = (): number[] => partitions.map(() => dice.between(1, 2 ** dice.between(1, 30)));
  const manifest = {
    partitions,
    batches: counts(),
    records: counts(),
    bytes: counts(),
    streams: [{ epoch: 1, length: 9 }],
  };
  const payload = mutate(encode('Manifest', manifest), dice);
  const batch = readBatch(batchOf(payload, { partition: MANIFEST_PARTITION, kind: PayloadKind.manifest }))!;
  const taken = refusable(() => {
    checkSection(batch.bytes);
    return decode('Manifest', payload);
  });
  for (const [at, partition] of taken?.partitions.entries() ?? []) {
    assert.ok(partition >= 10 && partition < 50 && partition > (taken!.partitions[at - 1] ?? 0));
    assert.ok(taken!.batches[at]! > 0 && taken!.records[at]! >= 0 && taken!.bytes[at]! >= 0);
  }
}
