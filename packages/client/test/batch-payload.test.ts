import fc from 'fast-check';
import protobuf from 'protobufjs';
import { expect, it } from 'vitest';
import { MAX_RECORD_BYTES } from '#common/protocol/limits';
import { below, SEEDED } from '../../../test/support/property.ts';
import { lengthBytes, readLength, writeLength } from '../src/batch-payload.ts';

it("writes a length as protobuf's varint, and reads it back", () => {
  const edges = [1, 2 ** 7, 2 ** 14, 2 ** 21, MAX_RECORD_BYTES].flatMap((edge) => [edge - 1, edge]);
  const property = fc.property(fc.nat(MAX_RECORD_BYTES), below(4), (length, offset) => {
    const bytes = new Uint8Array(10).fill(0xff);
    const end = writeLength(bytes, offset, length);
    expect([...bytes.subarray(offset, end)]).toEqual([...protobuf.Writer.create().uint32(length).finish()]);
    expect([readLength(bytes, offset), lengthBytes(length)]).toEqual([length, end - offset]);
  });
  fc.assert(property, { ...SEEDED, examples: edges.map((length): [number, number] => [length, 0]) });
});
