// A frame is a 16-byte prefix, a protobuf message and a payload of batches. Numbers are little-endian.
//
//    0  u32  type        8  u32  length of the message
//    4  u32  request id  12  u32  length of the payload
//
// The message ends with field 2047, a fixed32: the CRC-32 of all the frame's bytes before it. Batches have their own.
import { crc32 } from '@node-rs/crc32';
import { byteLength } from '../bytes.ts';
import { ShoalError } from '../errors.ts';
import { decode, encode } from '../protocol/messages.ts';
import type { Part } from '../runtime/network.ts';

export const FRAME_PREFIX_BYTES = 16;
export const PROTOCOL_VERSION = 1;
/** The field's tag, and the CRC. */
export const CHECKSUM_BYTES = 6;
const CHECKSUM_TAG = 0x7ffd;
const CHECKSUM_FEATURE = 'message-crc';
/** A worker with this feature takes bundles in pushes, and holdings in exports. */
const BUNDLES_FEATURE = 'bundles';

export const FrameType = {
  /** "SHOL" in ASCII, so that a stranger on either end is told apart by its first bytes. */
  hello: 0x4c4f4853,
  reply: 1,
  failure: 2,
  ping: 3,
  push: 4,
  replicate: 5,
  discard: 6,
  manifests: 7,
  fetch: 8,
  export: 9,
  next: 10,
  closeCursor: 11,
  authenticate: 12,
} as const;

/** Each request's message, and that of its reply. */
export const REQUESTS = {
  ping: ['Empty', 'Empty'],
  push: ['Push', 'PushReply'],
  replicate: ['Push', 'PushReply'],
  discard: ['Discard', 'Empty'],
  manifests: ['ManifestQuery', 'ManifestReply'],
  fetch: ['Fetch', 'Chunk'],
  export: ['Export', 'Chunk'],
  next: ['CursorRequest', 'Chunk'],
  closeCursor: ['CursorRequest', 'Empty'],
  authenticate: ['Authenticate', 'Authenticated'],
} as const;

export type RequestName = keyof typeof REQUESTS;
export type RequestMessage<Name extends RequestName> = (typeof REQUESTS)[Name][0];
export type ReplyMessage<Name extends RequestName> = (typeof REQUESTS)[Name][1];

/** The parts to write for one frame. The payload is not copied. */
export function frameParts<P extends Part = Uint8Array>(
  type: number,
  id: number,
  message: Uint8Array,
  payload: readonly P[] = [],
): (Uint8Array | P)[] {
  const head = Buffer.allocUnsafe(FRAME_PREFIX_BYTES + message.length + CHECKSUM_BYTES);
  head.writeUInt32LE(type, 0);
  head.writeUInt32LE(id, 4);
  head.writeUInt32LE(message.length + CHECKSUM_BYTES, 8);
  head.writeUInt32LE(byteLength(payload), 12);
  head.set(message, FRAME_PREFIX_BYTES);
  const crcAt = head.writeUInt16LE(CHECKSUM_TAG, FRAME_PREFIX_BYTES + message.length);
  head.writeUInt32LE(crc32(head.subarray(0, crcAt)), crcAt);
  return [head, ...payload];
}

/** Gives the message without its checksum, or throws if the prefix or the message has changed on the way. */
export function checkMessage(prefix: Buffer, message: Buffer): Buffer {
  const crcAt = message.length - 4;
  if (
    !hasChecksum(message) ||
    crc32(message.subarray(0, crcAt), crc32(prefix)) !== message.readUInt32LE(crcAt)
  )
    throw new ShoalError('UNAVAILABLE', 'a frame failed its checksum');
  return message.subarray(0, -CHECKSUM_BYTES);
}

function hasChecksum(message: Buffer): boolean {
  const tagAt = message.length - CHECKSUM_BYTES;
  return tagAt >= 0 && message.readUInt16LE(tagAt) === CHECKSUM_TAG;
}

export function helloFrame(nonce: string): Uint8Array[] {
  const features = [CHECKSUM_FEATURE, BUNDLES_FEATURE];
  const hello = { version: PROTOCOL_VERSION, features, nonce: Buffer.from(nonce, 'hex') };
  return frameParts(FrameType.hello, 0, encode('Hello', hello));
}

/** What a peer's hello says of it. */
export interface Peer {
  readonly nonce: string;
  readonly checksums: boolean;
  readonly bundles: boolean;
}

export function checkHello(prefix: Buffer, message: Buffer): Peer {
  const { version, features, nonce } = decode('Hello', message);
  // Either sign will do, so that damage to one cannot turn the checks off. The last bytes of a nonce are no sign.
  const checksums =
    features.includes(CHECKSUM_FEATURE) ||
    (hasChecksum(message) && !message.subarray(-nonce.length).equals(Buffer.from(nonce)));
  if (checksums) checkMessage(prefix, message);
  if (version !== PROTOCOL_VERSION) {
    throw new ShoalError(
      'UNSUPPORTED',
      `the peer speaks protocol version ${version}, not ${PROTOCOL_VERSION}`,
    );
  }
  return {
    nonce: Buffer.from(nonce).toString('hex'),
    checksums,
    bundles: features.includes(BUNDLES_FEATURE),
  };
}
