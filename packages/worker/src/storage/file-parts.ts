import { sum } from '#common/collections';
import { KIB } from '#common/protocol/limits';
import type { Clock } from '#common/runtime/clock';
import type { FilePart, Part } from '#common/runtime/network';
import { within } from '#common/runtime/waiting';
import { readSoonest } from './medium/medium.ts';
import type { Piece } from './read-batches.ts';

/** Below this mean size, copying pieces costs less than a call into the kernel for each. */
const LEAST_MEAN_BYTES = 16 * KIB;
/** Pages that were in the cache this recently are not looked for again. */
const FRESH_MS = 20;
/** A socket that is full is given this much, in order to learn when it has room. */
const WAITING_BYTES = 4 * KIB;
const EVICTED_BYTES = 256 * KIB;
/** Readers give up on a connection that is silent for 6 s, and other replies wait behind this one. */
const EVICTED_MS = 3000;

/**
 * Gives what to send for a chunk, with its pieces left in their files, and the rest taken from `target`. It gives undefined
 * unless they are all in the page cache, so that a slow disk holds up no frame that has begun.
 */
export function partsOf(pieces: readonly Piece[], target: Buffer, clock: Clock): Part[] | undefined {
  if (sum(pieces, ({ from, to }) => to - from) < pieces.length * LEAST_MEAN_BYTES) return undefined;
  const parts: Part[] = [];
  let end = 0;
  for (const piece of pieces) {
    const { block, position, from, to } = piece;
    if (!block.medium.cached(block.path)?.has(position, to - from)) return undefined;
    if (from > end) parts.push(target.subarray(end, from));
    parts.push(new SegmentPart(piece, clock));
    end = to;
  }
  return end < target.length ? [...parts, target.subarray(end)] : parts;
}

class SegmentPart implements FilePart {
  readonly length: number;
  readonly #piece: Piece;
  readonly #clock: Clock;
  #cachedAt: number;

  constructor(piece: Piece, clock: Clock) {
    this.length = piece.to - piece.from;
    this.#piece = piece;
    this.#clock = clock;
    this.#cachedAt = clock.now();
  }

  sendTo(descriptor: number, offset: number): number {
    const { block, position } = this.#piece;
    const file = block.medium.cached(block.path);
    if (!file) return 0;
    if (this.#clock.now() - this.#cachedAt > FRESH_MS) {
      if (!file.has(position + offset, this.length - offset)) return 0;
      this.#cachedAt = this.#clock.now();
    }
    return file.sendTo(descriptor, position + offset, this.length - offset);
  }

  async read(offset: number): Promise<Uint8Array> {
    const { block, position } = this.#piece;
    const { medium, path } = block;
    const isCached = medium.cached(path)?.has(position + offset, this.length - offset);
    const bytes = Buffer.allocUnsafe(
      Math.min(this.length - offset, isCached ? WAITING_BYTES : EVICTED_BYTES),
    );
    const reading = readSoonest(medium, path, [{ position: position + offset, targets: [bytes] }]);
    if (reading) await within(this.#clock, EVICTED_MS, 'a read', reading);
    return bytes;
  }
}
