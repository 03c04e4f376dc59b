import { LRUCache } from 'lru-cache';
import { firstIndex, getOrAdd } from '#common/collections';
import { payloadOf } from '#common/protocol/batch';
import { MIB } from '#common/protocol/limits';
import { decode, type Interval, type Manifest } from '#common/protocol/messages';
import { type Copy, MANIFESTS, type Storage } from '../storage/index.ts';

const OVERHEAD_BYTES = 200;
const BYTES_PER_PARTITION = 16;

/** An excerpt has a manifest's batch counts for some of its partitions. */
export type ManifestPart = Pick<Manifest, 'partitions' | 'batches'>;

/** Reads the manifests of these attempts, and visits each that is intact, once. */
export async function visitManifests(
  storage: Storage,
  copy: Copy,
  attempts: Iterable<string>,
  use: (attempt: string, manifest: Manifest) => void,
): Promise<void> {
  const wanted = new Set([...attempts].filter((attempt) => copy.streams.get(attempt)?.hasManifest));
  if (wanted.size === 0) return;
  const plan = await storage.plan(copy, MANIFESTS, (batches, row) => wanted.has(batches.stream(row).attempt));
  for (const chunk of plan.chunks(MIB)) {
    for (const batch of (await storage.readChecked(copy, chunk)).batches)
      if (batch && wanted.delete(batch.attempt)) use(batch.attempt, decode('Manifest', payloadOf(batch)));
  }
}

/**
 * Keeps excerpts of recently used manifests, within a budget. The whole manifests of a large shuffle would not
 * fit, and every read would decode them all again. Readers of neighbouring partitions share one window.
 */
export class ManifestCache {
  readonly #storage: Storage;
  readonly #windows: LRUCache<
    string,
    { readonly excerpts: Map<string, ManifestPart>; readonly sizeBytes: number }
  >;
  readonly #keys = new WeakMap<Copy, Set<string>>();

  constructor(storage: Storage, budgetBytes: number) {
    this.#storage = storage;
    this.#windows = new LRUCache({ maxSize: budgetBytes, sizeCalculation: ({ sizeBytes }) => sizeBytes });
  }

  forget(copy: Copy): void {
    for (const key of this.#keys.get(copy) ?? []) this.#windows.delete(key);
  }

  async visit(
    copy: Copy,
    attempts: Iterable<string>,
    window: Interval,
    use: (attempt: string, excerpt: ManifestPart) => void,
  ): Promise<void> {
    const key = `${copy.id}/${copy.losses}/${window.from}/${window.to}`;
    const known = this.#windows.get(key)?.excerpts;
    const missing: string[] = [];
    for (const attempt of attempts) {
      const excerpt = known?.get(attempt);
      if (excerpt) use(attempt, excerpt);
      else missing.push(attempt);
    }
    const added = new Map<string, ManifestPart>();
    await visitManifests(this.#storage, copy, missing, (attempt, { partitions, batches }) => {
      const [start, end] = [window.from, window.to].map((limit) =>
        firstIndex(partitions.length, (index) => partitions[index]! >= limit),
      );
      const excerpt = { partitions: partitions.slice(start, end), batches: batches.slice(start, end) };
      added.set(attempt, excerpt);
      use(attempt, excerpt);
    });
    if (added.size === 0 || copy.dropped) return;
    getOrAdd(this.#keys, copy, () => new Set()).add(key);
    // The map grows in place, since a reader that follows a shuffle adds one excerpt at a time.
    const excerpts = this.#windows.get(key)?.excerpts ?? new Map<string, ManifestPart>();
    let sizeBytes = this.#windows.get(key)?.sizeBytes ?? 0;
    for (const [attempt, excerpt] of added) {
      if (!excerpts.has(attempt))
        sizeBytes += OVERHEAD_BYTES + excerpt.partitions.length * BYTES_PER_PARTITION;
      excerpts.set(attempt, excerpt);
    }
    this.#windows.set(key, { excerpts, sizeBytes });
  }
}
