import { LRUCache } from 'lru-cache';
import { payloadOf } from '#common/protocol/batch';
import { MIB } from '#common/protocol/limits';
import { decode, type Manifest } from '#common/protocol/messages';
import type { Copy, Stream } from './copy.ts';
import { inChunks, listEntries, MANIFESTS } from './entries.ts';
import { readChecked, scrubSoon } from './scrub.ts';

const OVERHEAD_BYTES = 400;
const BYTES_PER_PARTITION = 32;

/** Keeps the recently used manifests of one store decoded, within a budget. */
export class ManifestCache {
  readonly #manifests: LRUCache<number, Manifest>;

  constructor(budgetBytes: number) {
    this.#manifests = new LRUCache({
      maxSize: budgetBytes,
      sizeCalculation: ({ partitions }) => OVERHEAD_BYTES + partitions.length * BYTES_PER_PARTITION,
    });
  }

  /** Visits each of these streams whose manifest the copy holds intact, once. */
  async visit(
    copy: Copy,
    streams: Iterable<Stream>,
    use: (stream: Stream, manifest: Manifest) => void,
  ): Promise<void> {
    const missing = new Set<Stream>();
    for (const stream of streams) {
      const manifest = this.#manifests.get(stream.cacheKey);
      if (manifest) use(stream, manifest);
      else if (stream.hasManifest) missing.add(stream);
    }
    if (missing.size === 0) return;
    for (const entries of inChunks(
      await listEntries(copy, MANIFESTS, ({ stream }) => missing.has(stream)),
      MIB,
    )) {
      const batches = await readChecked(copy, entries);
      if (batches.includes(undefined)) scrubSoon(copy);
      for (const [index, { stream }] of entries.entries()) {
        const batch = batches[index];
        if (!batch || !missing.delete(stream)) continue;
        const manifest = decode('Manifest', payloadOf(batch));
        this.#manifests.set(stream.cacheKey, manifest);
        use(stream, manifest);
      }
    }
  }

  forget(copy: Copy): void {
    for (const { cacheKey } of copy.streams.values()) this.#manifests.delete(cacheKey);
  }
}
