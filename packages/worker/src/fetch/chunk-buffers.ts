import pLimit, { type LimitFunction } from 'p-limit';
import { getOrAdd } from '#common/collections';
import type { Store } from '../storage/store.ts';

/** Bounds and recycles the memory of chunks on their way out. A hung directory holds only its own share. */
export class ChunkBuffers {
  readonly chunkBytes: number;
  readonly #perStore: number;
  readonly #limits = new Map<Store, LimitFunction>();
  readonly #free: Buffer[] = [];

  constructor(chunkBytes: number, perStore: number) {
    this.chunkBytes = chunkBytes;
    this.#perStore = perStore;
  }

  /** A buffer is reused only if `use` succeeds, since a read that timed out may still write to it. */
  lend(store: Store, sizeBytes: number, use: (buffer: Buffer) => Promise<void>): Promise<void> {
    return getOrAdd(this.#limits, store, () => pLimit(this.#perStore))(async () => {
      if (sizeBytes > this.chunkBytes) return use(Buffer.allocUnsafeSlow(sizeBytes));
      const buffer = this.#free.pop() ?? Buffer.allocUnsafeSlow(this.chunkBytes);
      await use(buffer.subarray(0, sizeBytes));
      this.#free.push(buffer);
    });
  }
}
