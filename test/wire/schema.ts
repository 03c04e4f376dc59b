// The client and the segment reader in this folder follow the docs and the .proto, and import nothing of Shoal's.
import { fileURLToPath } from 'node:url';
import protobuf from 'protobufjs';

const root = protobuf.loadSync(
  fileURLToPath(new URL('../../packages/common/proto/shoal.proto', import.meta.url)),
);

export function encode(name: string, message: object): Buffer {
  const type = root.lookupType(name);
  return Buffer.from(type.encode(type.fromObject(message)).finish());
}

export function decode(name: string, bytes: Uint8Array): unknown {
  const type = root.lookupType(name);
  return type.toObject(type.decode(bytes), { longs: Number, enums: String, defaults: true });
}

export function masterMethod(name: string): { requestType: string; responseType: string } {
  return root.lookupService('Master').methods[name]!;
}

export interface Span {
  from: number;
  to: number;
}

export interface Location {
  range: number;
  epoch: number;
  sealed: boolean;
  copies: { store: string; host: string; pushPort: number; fetchPort: number }[];
}

export interface Layout {
  locations: Location[];
}

export interface Opened {
  shape: { id: string; partitions: number; rangeSize: number };
  layout: Layout;
}

export interface Watched {
  winners: { map: number; attempt: string; fingerprint: string }[];
  layout: Layout;
}

export interface PushReply {
  results: { outcome: string }[];
}

export interface ManifestReply {
  covered: Span[];
  partitions: number[];
  attempts: number[];
  batches: number[];
}

export interface BlockSummary {
  shuffle: string;
  attempts: Buffer;
  streamTable: Buffer;
  pages: Record<
    'firstPartition' | 'lastPartition' | 'entries' | 'crc' | 'sizeBytes' | 'dataOffset',
    number
  >[];
}
