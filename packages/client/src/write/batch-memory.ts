import { getOrAdd } from '#common/collections';

/** Keeps the buffers that writers and borrowing readers have finished with, within a budget, for the next ones. */
export class SpareBuffers {
  readonly #bySize = new Map<number, Buffer[]>();
  #roomBytes: number;

  constructor(budgetBytes: number) {
    this.#roomBytes = budgetBytes;
  }

  take(sizeBytes: number): Buffer {
    const spare = this.#bySize.get(sizeBytes)?.pop();
    if (spare) this.#roomBytes += sizeBytes;
    return spare ?? Buffer.allocUnsafeSlow(sizeBytes);
  }

  give(buffer: Buffer): void {
    // Sizes that were wanted earlier make way for the one that is wanted now.
    for (const [sizeBytes, spares] of buffer.length > this.#roomBytes ? this.#bySize : [])
      while (sizeBytes !== buffer.length && buffer.length > this.#roomBytes && spares.pop())
        this.#roomBytes += sizeBytes;
    if (buffer.length > this.#roomBytes) return;
    this.#roomBytes -= buffer.length;
    getOrAdd(this.#bySize, buffer.length, () => []).push(buffer);
  }
}

interface Page {
  readonly buffer: Buffer;
  used: number;
  allocations: number;
}

/** The memory of one batch, header included. */
export interface Allocation {
  bytes: Buffer;
  readonly page: Page;
}

/** The heap that a batch costs beyond its bytes. It matters when batches are tiny. */
export const BATCH_OVERHEAD_BYTES = 256;

/** Cuts one writer's batches from pages of one size, and counts what they keep alive. */
export class BatchMemory {
  heldBytes = 0;
  readonly #spares: SpareBuffers;
  readonly #pageBytes: number;
  #current: Page | undefined;

  constructor(spares: SpareBuffers, pageBytes: number) {
    this.#spares = spares;
    this.#pageBytes = pageBytes;
  }

  reserve(sizeBytes: number): Allocation {
    if (!this.#current || this.#current.used + sizeBytes > this.#current.buffer.length) {
      this.#current = {
        buffer: this.#spares.take(Math.max(this.#pageBytes, sizeBytes)),
        used: 0,
        allocations: 0,
      };
      this.heldBytes += this.#current.buffer.length;
    }
    const page = this.#current;
    page.allocations++;
    this.heldBytes += BATCH_OVERHEAD_BYTES;
    return { page, bytes: page.buffer.subarray(page.used, (page.used += sizeBytes)) };
  }

  /** The end of the newest allocation of a page can be used again. */
  shrink(allocation: Allocation, sizeBytes: number): void {
    const { page, bytes } = allocation;
    if (sizeBytes === bytes.length) return;
    if (bytes.byteOffset + bytes.length === page.buffer.byteOffset + page.used)
      page.used -= bytes.length - sizeBytes;
    allocation.bytes = bytes.subarray(0, sizeBytes);
  }

  /** No socket may still be sending it. */
  release({ page }: Allocation): void {
    this.heldBytes -= BATCH_OVERHEAD_BYTES;
    if (--page.allocations > 0) return;
    if (page === this.#current) this.#current = undefined;
    this.heldBytes -= page.buffer.length;
    this.#spares.give(page.buffer);
  }
}
