// The library is WebAssembly, which a process loads only once it attaches to a zstd shuffle.
import type * as Library from '@bokuweb/zstd-wasm';
import { messageOf, ShoalError } from '#common/errors';

const FRAME_MAGIC = 0xfd2fb528;

let loading: Promise<void> | undefined;
let loaded: typeof Library | undefined;

/** It must have resolved before the other functions are called. */
export function loadZstd(): Promise<void> {
  return (loading ??= load());
}

async function load(): Promise<void> {
  try {
    const imported = await import('@bokuweb/zstd-wasm');
    await imported.init();
    loaded = imported;
  } catch (cause) {
    loading = undefined;
    const need =
      'zstd needs WebAssembly and the package @bokuweb/zstd-wasm, which a bundle must leave external';
    throw new ShoalError('UNSUPPORTED', `${need}: ${messageOf(cause)}`, { cause });
  }
}

function library(): typeof Library {
  if (!loaded) throw new Error('its shuffle does not use zstd');
  return loaded;
}

export function compressZstd(raw: Uint8Array, level: number): Uint8Array {
  return library().compress(raw, level);
}

/** The library makes as much room as the frame states, and fills no more, so that size is checked first. */
export function decompressZstd(frame: Buffer, rawLength: number): Buffer {
  if (statedLength(frame) !== rawLength) throw new Error(`it is no zstd frame of ${rawLength} bytes`);
  const { decompress } = library();
  try {
    const { buffer, byteOffset, length } = decompress(frame);
    return Buffer.from(buffer, byteOffset, length);
  } catch (cause) {
    throw new Error('its zstd frame is damaged', { cause });
  }
}

/** Gives the Frame_Content_Size of RFC 8878, if there is a header with one. */
function statedLength(frame: Buffer): number | undefined {
  if (frame.length < 5 || frame.readUInt32LE(0) !== FRAME_MAGIC) return undefined;
  const flags = frame[4]!;
  const singleSegment = (flags >> 5) & 1;
  const offset = 6 - singleSegment + [0, 1, 2, 4][flags & 3]!;
  const width = [singleSegment, 2, 4, 8][flags >> 6]!;
  if (width === 0 || offset + width > frame.length) return undefined;
  if (width === 8) return Number(frame.readBigUInt64LE(offset));
  return frame.readUIntLE(offset, width) + (width === 2 ? 256 : 0);
}
