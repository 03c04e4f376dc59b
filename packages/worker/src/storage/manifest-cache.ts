import { LRUCache } from 'lru-cache';
import { firstIndex, sum } from '#common/collections';
import { payloadOf } from '#common/protocol/batch';
import { MIB } from '#common/protocol/limits';
import { decode, type Interval, type Manifest } from '#common/protocol/messages';
import type { Copy, Stream } from './copy.ts';
import { inChunks, listEntries, MANIFESTS } from './entries.ts';
import { readChecked, scrubSoon } from './scrub.ts';

const OVERHEAD_BYTES = 200;
const BYTES_PER_PARTITION = 16;

/** A manifest's batch counts for some of its partitions. */
export type Excerpt = Pick<Manifest, 'partitions' | 'batches'>;

/** Reads the manifests of these streams from the pool or the disk, and visits each that is intact, once. */
export async function visitManifests(
  copy: Copy,
  streams: Iterable<Stream>,
  use: (stream: Stream, manifest: Manifest) => void,
): Promise<void> {
  const wanted = new Set([...streams].filter(({ hasManifest }) => hasManifest));
  if (wanted.size === 0) return;
  for (const entries of inChunks(
    await listEntries(copy, MANIFESTS, ({ stream }) => wanted.has(stream)),
    MIB,
  )) {
    const batches = await readChecked(copy, entries);
    if (batches.includes(undefined)) scrubSoon(copy);
    for (const [index, { stream }] of entries.entries()) {
      const batch = batches[index];
      if (batch && wanted.delete(stream)) use(stream, decode('Manifest', payloadOf(batch)));
    }
  }
}

/**
 * Keeps excerpts of recently used manifests, within a budget. The whole manifests of a large shuffle would not
 * fit, and every read would decode them all again. Readers of neighbouring partitions share one window.
 */
export class ManifestCache {
  /** By copy and window, and then by stream. */
  readonly #windows: LRUCache<
    string,
    { readonly excerpts: Map<number, Excerpt>; readonly sizeBytes: number }
  >;
  readonly #keys = new WeakMap<Copy, Set<string>>();

  constructor(budgetBytes: number) {
    this.#windows = new LRUCache({ maxSize: budgetBytes, sizeCalculation: ({ sizeBytes }) => sizeBytes });
  }

  forget(copy: Copy): void {
    for (const key of this.#keys.get(copy) ?? []) this.#windows.delete(key);
  }

  async visit(
    copy: Copy,
    streams: readonly Stream[],
    window: Interval,
    use: (stream: Stream, excerpt: Excerpt) => void,
  ): Promise<void> {
    const key = `${copy.cacheKey}/${window.from}/${window.to}`;
    const known = this.#windows.get(key)?.excerpts;
    const missing: Stream[] = [];
    for (const stream of streams) {
      const excerpt = known?.get(stream.cacheKey);
      if (excerpt) use(stream, excerpt);
      else missing.push(stream);
    }
    const added = new Map<number, Excerpt>();
    await visitManifests(copy, missing, (stream, { partitions, batches }) => {
      const [start, end] = [window.from, window.to].map((limit) =>
        firstIndex(partitions.length, (index) => partitions[index]! >= limit),
      );
      const excerpt = { partitions: partitions.slice(start, end), batches: batches.slice(start, end) };
      added.set(stream.cacheKey, excerpt);
      use(stream, excerpt);
    });
    if (added.size === 0 || copy.dropped) return;
    this.#keys.set(copy, (this.#keys.get(copy) ?? new Set<string>()).add(key));
    // In place, since a reader that follows a shuffle adds one at a time.
    const { excerpts = new Map<number, Excerpt>(), sizeBytes = 0 } = this.#windows.get(key) ?? {};
    const fresh = [...added].filter(([stream]) => !excerpts.has(stream));
    for (const [stream, excerpt] of fresh) excerpts.set(stream, excerpt);
    const moreBytes = sum(
      fresh,
      ([, { partitions }]) => OVERHEAD_BYTES + partitions.length * BYTES_PER_PARTITION,
    );
    this.#windows.set(key, { excerpts, sizeBytes: sizeBytes + moreBytes });
  }
}
