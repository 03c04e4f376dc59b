import { KIB } from '../protocol/limits.ts';

const SLICE_BYTES = 256 * KIB;

/**
 * Gives a TLS socket a slice at a time. Node copies and encrypts all that it is given before it sends any, so a large
 * write would pass through fresh memory three times, where a slice stays in the processor's cache.
 */
export class TlsSender {
  readonly #writeBytes: (parts: readonly Uint8Array[], written: () => void) => void;
  /** There is no more than one write for each unanswered request. */
  readonly #queue: { readonly parts: Uint8Array[]; readonly written: (() => void) | undefined }[] = [];
  #sending = false;

  constructor(writeBytes: (parts: readonly Uint8Array[], written: () => void) => void) {
    this.#writeBytes = writeBytes;
  }

  write(parts: readonly Uint8Array[], written?: () => void): void {
    this.#queue.push({ parts: parts.toReversed(), written });
    if (!this.#sending) this.#sendSlice();
  }

  #sendSlice(): void {
    const slice: Uint8Array[] = [];
    const finished: ((() => void) | undefined)[] = [];
    for (let roomBytes = SLICE_BYTES, next; roomBytes > 0 && (next = this.#queue[0]);) {
      const part = next.parts.pop()!;
      if (part.length > roomBytes) next.parts.push(part.subarray(roomBytes));
      slice.push(part.subarray(0, roomBytes));
      roomBytes -= part.length;
      if (next.parts.length === 0) finished.push(this.#queue.shift()!.written);
    }
    this.#sending = slice.length > 0;
    if (!this.#sending) return;
    this.#writeBytes(slice, () => {
      this.#sendSlice();
      for (const written of finished) written?.();
    });
  }
}
