import assert from 'node:assert/strict';
import { getOrAdd } from '#common/collections';
import type { Shuffle, Span, Writer } from '#client/index';
import type { Dice } from '../support/dice.ts';

export type Output = readonly (readonly [partition: number, record: Buffer])[];

/** Records of every kind: empty, tiny, compressible, and larger than a batch. */
export function makeOutput(dice: Dice, partitions: number, records: number): Output {
  return Array.from({ length: records }, () => {
    const length = dice.chance(0.06) ? dice.between(1000, 5000) : dice.between(0, dice.pick([4, 200, 900]));
    const record = dice.chance(0.3) ? Buffer.alloc(length, dice.bytes(5)) : dice.bytes(length);
    return [dice.between(0, partitions - 1), record];
  });
}

export async function writeAll(writer: Writer, output: Output, pause?: () => Promise<void> | undefined) {
  for (const [partition, record] of output) {
    if (!writer.write(partition, record)) await writer.drain();
    await pause?.();
  }
}

export async function commitMap(shuffle: Shuffle, map: number, output: Output) {
  const writer = shuffle.writer(map);
  await writeAll(writer, output);
  return writer.commit();
}

interface ReadPlan {
  readonly partitions?: Span;
  readonly maps?: Span;
  readonly waitMs?: number;
  /** Runs after each batch. */
  readonly pause?: () => Promise<unknown> | undefined;
}

/** Reads, and fails unless each map gave exactly its records, in order, and the partitions came in order. */
export async function readAndCheck(shuffle: Shuffle, outputs: readonly Output[], plan: ReadPlan = {}) {
  const { partitions = { from: 0, to: shuffle.partitions }, maps, waitMs, pause } = plan;
  const got = new Map<string, Uint8Array[]>();
  let last = 0;
  for await (const batch of shuffle.read(partitions, { maps, waitMs })) {
    assert.ok(batch.partition >= last, `wrong: partition ${batch.partition} came after ${last}`);
    last = batch.partition;
    getOrAdd(got, `partition ${last} of map ${batch.map}`, () => []).push(...batch);
    await pause?.();
  }

  const wanted = new Map<string, Buffer[]>();
  for (const [map, output] of outputs.entries()) {
    if (maps && (map < maps.from || map >= maps.to)) continue;
    for (const [partition, record] of output) {
      if (partition < partitions.from || partition >= partitions.to) continue;
      getOrAdd(wanted, `partition ${partition} of map ${map}`, () => []).push(record);
    }
  }
  for (const name of new Set([...wanted.keys(), ...got.keys()])) {
    const [expected = [], actual = []] = [wanted.get(name), got.get(name)];
    const same =
      expected.length === actual.length && expected.every((record, at) => record.equals(actual[at]!));
    assert.ok(
      same,
      `wrong: ${name} gave ${actual.length} records that are not the ${expected.length} written`,
    );
  }
}
