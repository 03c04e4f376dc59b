import pLimit, { type LimitFunction } from 'p-limit';
import { getOrAdd } from '#common/collections';
import type { StoredShuffle } from '../storage/stored-shuffle.ts';

const PER_STORE = 12;
/** So that a tenant whose readers have stalled leaves some to the others. */
const PER_TENANT = 8;

/** Bounds and recycles the memory of chunks on their way out. A hung directory holds only its own share. */
export class ChunkBuffers {
  readonly chunkBytes: number;
  /** By store, and by store and tenant, while they are in use. */
  readonly #limits = new Map<string, { readonly limit: LimitFunction; users: number }>();
  readonly #free: Buffer[] = [];

  constructor(chunkBytes: number) {
    this.chunkBytes = chunkBytes;
  }

  /** A buffer is reused only if `use` succeeds, since a read that timed out may still write to it. */
  lend(
    { store, tenant }: StoredShuffle,
    sizeBytes: number,
    use: (buffer: Buffer) => Promise<void>,
  ): Promise<void> {
    const run = async (): Promise<void> => {
      if (sizeBytes > this.chunkBytes) return use(Buffer.allocUnsafeSlow(sizeBytes));
      // Shared, so that a ScatterReader's thread can fill it.
      const buffer = this.#free.pop() ?? Buffer.from(new SharedArrayBuffer(this.chunkBytes));
      await use(buffer.subarray(0, sizeBytes));
      this.#free.push(buffer);
    };
    return this.#inTurn(`${store.id}/${tenant}`, PER_TENANT, () => this.#inTurn(store.id, PER_STORE, run));
  }

  async #inTurn(key: string, atOnce: number, run: () => Promise<void>): Promise<void> {
    const entry = getOrAdd(this.#limits, key, () => ({ limit: pLimit(atOnce), users: 0 }));
    entry.users++;
    try {
      await entry.limit(run);
    } finally {
      if (--entry.users === 0) this.#limits.delete(key);
    }
  }
}
