import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { below, listOf, SEEDED, settle } from '../../../../test/support/property.ts';
import { FrameReader, type FrameSink, type Destination } from '../../src/data/frame-reader.ts';
import { frameParts, FrameType, helloFrame } from '../../src/data/frame.ts';
import { MAX_MESSAGE_BYTES, MAX_PAYLOAD_BYTES } from '../../src/protocol/limits.ts';
import { encode } from '../../src/protocol/messages.ts';
import { deferred } from '../../src/runtime/waiting.ts';

const HELLO = Buffer.concat(helloFrame(''));
/** Of a peer that sends no checksums. */
const PLAIN_HELLO = Buffer.concat([prefix(FrameType.hello, 2, 0), encode('Hello', { version: 1 })]);

function readerWith(begin: FrameSink['begin']) {
  const sink = { begin: vi.fn(begin), resume: vi.fn(), violated: vi.fn(), closed: vi.fn() };
  const reader = new FrameReader(sink);
  return { reader, sink, feed: (bytes: Uint8Array) => reader.received(bytes, bytes.length) };
}

function prefix(type: number, messageBytes: number, payloadBytes: number): Buffer {
  const bytes = Buffer.alloc(16);
  [type, 1, messageBytes, payloadBytes].forEach((field, place) => bytes.writeUInt32LE(field, place * 4));
  return bytes;
}

const frame = fc.record({
  message: fc.uint8Array({ maxLength: 30 }),
  // Large parts are received straight into place, and small ones by way of a shared buffer.
  parts: listOf(fc.record({ size: fc.oneof(below(20), below(20_000)), skipped: fc.boolean() }), 3),
  pauses: fc.boolean(),
});
const read = fc.record({ size: fc.oneof(below(20), below(30_000)), inPlace: fc.boolean() });

it('gives the same frames however the bytes are cut, delivered or paused', async () => {
  const property = fc.asyncProperty(listOf(frame, 6), listOf(read, 8), async (frames, someReads) => {
    const payloads = frames.map(({ parts }, id) =>
      parts.map(({ size }, place) => Buffer.alloc(size, `${id}/${place} abc`)),
    );
    const sent = frames.flatMap(({ message }, id) => frameParts(FrameType.push, id, message, payloads[id]));
    const got: string[] = [];
    const { reader, sink } = readerWith(({ id, message }) => {
      const parts = frames[id]!.parts.map(({ size, skipped }) => (skipped ? size : Buffer.alloc(size)));
      const destination = {
        parts,
        arrived: () => got.push(`${id} ${message.toString('hex')} ${parts.join()}`),
      };
      return frames[id]!.pauses ? Promise.resolve(destination) : destination;
    });

    const reads = [...someReads, { size: 5000, inPlace: true }];
    for (let rest = Buffer.concat([HELLO, ...sent]), turn = 0; rest.length > 0; turn++) {
      const { size, inPlace } = reads[turn % reads.length]!;
      const target = inPlace ? reader.target() : Buffer.alloc(size + 1);
      const length = rest.copy(target, 0, 0, size + 1);
      rest = rest.subarray(length);
      const resumes = sink.resume.mock.calls.length;
      const flowing = reader.received(target, length);
      if (!inPlace) target.fill(0);
      if (flowing) continue;
      await settle();
      expect(sink.resume).toHaveBeenCalledTimes(resumes + 1);
    }

    expect(got).toEqual(
      frames.map(({ message, parts }, id) => {
        const landed = parts.map(({ size, skipped }, place) => (skipped ? size : payloads[id]![place]!));
        return `${id} ${Buffer.from(message).toString('hex')} ${landed.join()}`;
      }),
    );
    expect(reader.waitingForPeer).toBe(false);
  });
  await fc.assert(property, SEEDED);
});

it('keeps bytes that arrive during a pause', async () => {
  const destination = deferred<Destination>();
  const { feed, sink } = readerWith(() => destination.promise);
  const payload = Buffer.alloc(4);
  const arrived = vi.fn();
  expect(feed(Buffer.concat([PLAIN_HELLO, prefix(FrameType.push, 0, 4), Buffer.from('ab')]))).toBe(false);
  expect(feed(Buffer.from('cd'))).toBe(false);
  destination.resolve({ parts: [payload], arrived });
  await settle();
  expect([payload.toString(), arrived.mock.calls.length, sink.resume.mock.calls.length]).toEqual([
    'abcd',
    1,
    1,
  ]);
});

it.each([
  ['another protocol', [Buffer.from('GET / HTTP/1.1\r\n\r\n')], 'INVALID_ARGUMENT'],
  ['a request before the hello', [prefix(FrameType.ping, 0, 0)], 'INVALID_ARGUMENT'],
  ['a hello with a payload', [prefix(FrameType.hello, 0, 1)], 'INVALID_ARGUMENT'],
  ['a long hello', [prefix(FrameType.hello, 4097, 0)], 'INVALID_ARGUMENT'],
  ['a malformed hello', [prefix(FrameType.hello, 1, 0), Buffer.of(0xff)], 'INVALID_ARGUMENT'],
  ['another version', frameParts(FrameType.hello, 0, encode('Hello', { version: 2 })), 'UNSUPPORTED'],
  ['too long a message', [PLAIN_HELLO, prefix(FrameType.push, MAX_MESSAGE_BYTES + 1, 0)], 'LIMIT_EXCEEDED'],
  ['a frame that lacks the promised checksum', [HELLO, prefix(FrameType.ping, 0, 0)], 'UNAVAILABLE'],
  ['too long a payload', [HELLO, prefix(FrameType.push, 0, MAX_PAYLOAD_BYTES + 1)], 'LIMIT_EXCEEDED'],
])('reports %s once, and reads no further', (_, parts, code) => {
  const { feed, sink } = readerWith(() => ({ parts: [], arrived: vi.fn() }));
  expect(feed(Buffer.concat([...parts, prefix(FrameType.ping, 0, 0)]))).toBe(false);
  expect(feed(prefix(FrameType.ping, 0, 0))).toBe(false);
  expect(sink.violated.mock.calls).toMatchObject([[{ code }]]);
  expect(sink.begin).not.toHaveBeenCalled();
});

it.each([false, true])('abandons a half-filled destination once (promised: %s)', async (promised) => {
  const destination = { parts: [Buffer.alloc(4)], arrived: vi.fn(), abandoned: vi.fn() };
  const { reader, feed } = readerWith(() => (promised ? Promise.resolve(destination) : destination));
  feed(Buffer.concat([PLAIN_HELLO, prefix(FrameType.push, 0, 4), Buffer.from('ab')]));
  expect(reader.waitingForPeer).toBe(!promised);
  reader.closed(new Error('reset'));
  reader.stop();
  await settle();
  expect(destination.abandoned).toHaveBeenCalledOnce();
  expect(destination.arrived).not.toHaveBeenCalled();
});

it('acts on no frame after a bit has flipped anywhere in a hello, a prefix or a message', () => {
  const fetch = encode('Fetch', { cursor: 1, partitions: { from: 2, to: 3 } });
  const intact = Buffer.concat([...helloFrame('ab'.repeat(16)), ...frameParts(FrameType.fetch, 7, fetch)]);
  const begun = (bytes: Buffer): number => {
    const { feed, sink } = readerWith(() => ({ parts: [], arrived: vi.fn() }));
    feed(bytes);
    return sink.begin.mock.calls.length;
  };
  expect(begun(intact)).toBe(1);
  const unnoticed = Array.from({ length: intact.length * 8 }, (_, bit) => bit).filter((bit) => {
    const damaged = Buffer.from(intact);
    damaged[bit >> 3]! ^= 1 << (bit & 7);
    return begun(damaged) > 0;
  });
  expect(unnoticed).toEqual([]);
});

it('does not take the end of a nonce for a checksum', () => {
  const hello = encode('Hello', {
    version: 1,
    nonce: Buffer.from('00112233445566778899fd7f01020304', 'hex'),
  });
  const { feed, sink } = readerWith(() => ({ parts: [], arrived: vi.fn() }));
  feed(Buffer.concat([prefix(FrameType.hello, hello.length, 0), hello, prefix(FrameType.ping, 0, 0)]));
  expect(sink.begin).toHaveBeenCalledOnce();
});
