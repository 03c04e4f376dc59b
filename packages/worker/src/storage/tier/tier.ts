import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { sum } from '#common/collections';
import { hasCode, ShoalError } from '#common/errors';
import { parseId } from '#common/protocol/ids';
import { SMALL_OBJECT_BYTES } from '#common/protocol/limits';
import type { CopyKey } from '#common/protocol/messages';
import { objectKey } from '#common/remote/object-names';
import type { ObjectStore } from '#common/remote/object-store';
import { type Clock, every } from '#common/runtime/clock';
import { checkAborted } from '#common/runtime/waiting';
import type { WorkerMetrics } from '../../metrics.ts';
import type { Copy } from '../copies/copy.ts';
import { newPageCache } from '../index/block-index.ts';
import type { StoredShuffle } from '../stored-shuffle.ts';
import { ObjectOutput } from './object-output.ts';
import { ObjectWriter } from './object-writer.ts';
import { OpenObjects } from './open-objects.ts';
import { ReadAhead } from './read-ahead.ts';
import { StoreWatch } from './store-watch.ts';
import type { StoredObject } from './stored-object.ts';

/** This share of the cache is for the objects' tables and tails, and the rest for data. */
const TABLES_SHARE = 1 / 4;
/** The time of a small upload is nearly all waiting. */
const SMALL_AT_ONCE = 16;
const TRIM_MS = 10_000;

interface TierParts {
  readonly store: ObjectStore;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: WorkerMetrics;
  readonly cacheBytes: number;
  readonly pageCacheBytes: number;
  readonly changed: () => void;
}

/** One thread's use of the object store: it writes copies there, and serves those that any worker has written. */
export class Tier {
  readonly name: string;
  readonly watch: StoreWatch;
  readonly #parts: TierParts;
  readonly #objects: OpenObjects;
  /** A cursor keeps its copy, and so its object, after that has left the open ones. */
  readonly #holders = new WeakMap<Copy, StoredObject>();
  readonly #largeUploads = pLimit(1);
  readonly #smallUploads = pLimit(SMALL_AT_ONCE);
  readonly #closed = new AbortController();

  constructor(parts: TierParts) {
    const { store, clock, cacheBytes } = parts;
    const { signal } = this.#closed;
    setMaxListeners(0, signal);
    this.name = store.name;
    this.#parts = parts;
    this.watch = new StoreWatch({ ...parts, signal });
    const readAhead = new ReadAhead({ ...parts, signal, budgetBytes: cacheBytes * (1 - TABLES_SHARE) });
    this.#objects = new OpenObjects({
      ...parts,
      signal,
      readAhead,
      place: store.name,
      pages: newPageCache(parts.pageCacheBytes),
      budgetBytes: cacheBytes * TABLES_SHARE,
      confirmWorking: () => this.watch.confirmWorking(),
    });
    const trimming = every(clock, TRIM_MS, () => readAhead.trim());
    signal.addEventListener('abort', () => trimming.cancel());
  }

  /** The key's store is the name of an object. */
  async open(key: CopyKey): Promise<Copy> {
    const state = parseId(key.shuffle)?.state;
    // Another cluster may share the prefix.
    if (!state || state !== this.watch.state)
      throw new ShoalError('UNAVAILABLE', "this worker's master has no such shuffle in the object store");
    const object = await this.#objects.get(key);
    const copy = object.get(key);
    this.#holders.set(copy, object);
    return copy;
  }

  holderOf(copy: Copy): StoredObject | undefined {
    return this.#holders.get(copy);
  }

  forget(shuffle: string): void {
    if (parseId(shuffle)) this.#objects.forget(shuffle);
  }

  /** Resolves once the object is complete. Large uploads take turns, since each takes much memory. */
  upload(shuffle: StoredShuffle, copies: readonly Copy[], name: string, signal: AbortSignal): Promise<void> {
    const { store, clock, metrics } = this.#parts;
    const inOrder = copies.toSorted((a, b) => a.key.range - b.key.range || a.key.epoch - b.key.epoch);
    const expectedBytes = sum(copies, ({ streams }) => streams.sizeBytes);
    return (expectedBytes < SMALL_OBJECT_BYTES ? this.#smallUploads : this.#largeUploads)(async () => {
      checkAborted(signal);
      const output = new ObjectOutput({ store, clock, expectedBytes }, objectKey(shuffle.id, name), signal);
      try {
        await new ObjectWriter(shuffle, output, clock, signal).write(inOrder);
        metrics.uploadedBytes.inc(output.position);
      } catch (error) {
        output.abandon();
        if (hasCode(error, 'NO_CAPACITY')) void this.watch.check();
        throw error;
      }
    });
  }

  close(): void {
    this.#closed.abort(new ShoalError('CLOSED', 'the worker is stopping'));
    this.#parts.store.close();
  }
}
