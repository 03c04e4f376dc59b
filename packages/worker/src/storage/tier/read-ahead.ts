import { hasCode, ShoalError } from '#common/errors';
import { KIB, MIB } from '#common/protocol/limits';
import type { ObjectStore } from '#common/remote/object-store';
import { request } from '#common/remote/calls';
import type { Clock } from '#common/runtime/clock';
import { deferred, type Deferred, Wakeup } from '#common/runtime/waiting';
import type { WorkerMetrics } from '../../metrics.ts';

const PAGE_BYTES = 256 * KIB;
const LEAST_PAGES = 16;
/** Reading in order then takes 128 requests for a GiB. */
const WINDOW_BYTES = 8 * MIB;
/** The window shrinks for each page that is pushed out unread, and grows for each that was read. It is whole at under 7% waste. */
const SHRINK = 0.9;
const GROW = 0.25;
const REQUEST_MS = 60_000;
/** Memory is given back when nothing has been read for this long. */
const IDLE_MS = 60_000;

interface ReadAheadParts {
  readonly store: ObjectStore;
  readonly clock: Clock;
  readonly metrics: Pick<WorkerMetrics, 'downloadedBytes'>;
  readonly budgetBytes: number;
  readonly signal: AbortSignal;
}

/** The part of an object that is read through the cache, with the pages that it has there. */
export interface CachedObject {
  readonly key: string;
  readonly sizeBytes: number;
  readonly pages: Map<number, Page>;
}

interface Page {
  readonly object: CachedObject;
  readonly number: number;
  readonly bytes: Buffer;
  readonly loaded: Deferred<void>;
  /** Its request and its readers hold it. */
  holds: number;
  wasRead: boolean;
}

/** Turns many small reads of objects into few large requests, in a fixed amount of memory. */
export class ReadAhead {
  readonly #parts: ReadAheadParts;
  readonly #pageBytes: number;
  readonly #maxPages: number;
  readonly #maxWindow: number;
  readonly #released: Wakeup;
  /** The least recently used comes first. */
  readonly #pages = new Set<Page>();
  #window: number;
  #usedAt = 0;

  constructor(parts: ReadAheadParts) {
    this.#parts = parts;
    this.#pageBytes = Math.min(PAGE_BYTES, Math.ceil(parts.budgetBytes / LEAST_PAGES));
    this.#maxPages = Math.floor(parts.budgetBytes / this.#pageBytes);
    this.#window = this.#maxWindow = Math.min(WINDOW_BYTES / this.#pageBytes, this.#maxPages / 3);
    this.#released = new Wakeup(parts.clock);
  }

  async read(object: CachedObject, position: number, target: Uint8Array): Promise<void> {
    this.#usedAt = this.#parts.clock.now();
    for (let filled = 0; filled < target.length;) {
      const number = Math.floor((position + filled) / this.#pageBytes);
      const page = this.#hold(object, number) ?? (await this.#awaitRoom(object, number));
      try {
        this.#prefetch(object, number);
        await page.loaded.promise;
        const from = position + filled - number * this.#pageBytes;
        filled += page.bytes.copy(
          target,
          filled,
          from,
          Math.min(this.#pageBytes, from + target.length - filled),
        );
      } finally {
        this.#release(page);
      }
    }
  }

  /** The next reads of the object go to the store. Its pages' memory is used again in its turn. */
  forget(object: CachedObject): void {
    object.pages.clear();
  }

  trim(): void {
    if (this.#parts.clock.now() - this.#usedAt < IDLE_MS) return;
    for (const page of this.#pages) if (page.holds === 0) this.#evict(page);
    this.#window = this.#maxWindow;
  }

  #hold(object: CachedObject, number: number): Page | undefined {
    if (!object.pages.has(number)) this.#fetch(object, number);
    const page = object.pages.get(number);
    if (!page) return undefined;
    page.holds++;
    page.wasRead = true;
    this.#pages.delete(page);
    this.#pages.add(page);
    return page;
  }

  async #awaitRoom(object: CachedObject, number: number): Promise<Page> {
    let page: Page | undefined;
    await this.#released.until(() => (page = this.#hold(object, number)) !== undefined, REQUEST_MS);
    if (!page)
      throw new ShoalError('UNAVAILABLE', `${this.#parts.store.name} is too slow for this many readers`);
    return page;
  }

  #release(page: Page): void {
    if (--page.holds === 0) this.#released.notify();
  }

  /** Asks for the next window once a reader is half way through this one. */
  #prefetch(object: CachedObject, number: number): void {
    const last = number + Math.floor(this.#window / 2);
    if (object.pages.has(last)) return;
    let first = number + 1;
    while (object.pages.has(first)) first++;
    if (first <= last) this.#fetch(object, first);
  }

  /** Starts one request, for as many pages from `first` on as are missing and have room. */
  #fetch(object: CachedObject, first: number): void {
    const end = Math.min(first + Math.floor(this.#window), Math.ceil(object.sizeBytes / this.#pageBytes));
    const run: Page[] = [];
    for (
      let number = first, bytes;
      number < end && !object.pages.has(number) && (bytes = this.#memory());
      number++
    ) {
      const page = { object, number, bytes, loaded: deferred(), holds: 1, wasRead: false };
      object.pages.set(number, page);
      this.#pages.add(page);
      run.push(page);
    }
    if (run.length > 0) void this.#load(object, run);
  }

  #memory(): Buffer | undefined {
    if (this.#pages.size < this.#maxPages) return Buffer.allocUnsafeSlow(this.#pageBytes);
    for (const page of this.#pages) {
      if (page.holds > 0) continue;
      this.#window = page.wasRead
        ? Math.min(this.#maxWindow, this.#window + GROW)
        : Math.max(1, this.#window * SHRINK);
      this.#evict(page);
      return page.bytes;
    }
    return undefined;
  }

  #evict(page: Page): void {
    this.#pages.delete(page);
    if (page.object.pages.get(page.number) === page) page.object.pages.delete(page.number);
  }

  /** Each page is let go as soon as it has arrived. */
  async #load({ key, sizeBytes }: CachedObject, run: Page[]): Promise<void> {
    const { store, clock, metrics, signal } = this.#parts;
    const from = run[0]!.number * this.#pageBytes;
    const to = Math.min(from + run.length * this.#pageBytes, sizeBytes);
    let [position, done] = [from, 0];
    const take = (piece: Uint8Array): void => {
      for (let at = 0; at < piece.length;) {
        const [page, filled] = [run[done]!, position % this.#pageBytes];
        const part = piece.subarray(at, at + this.#pageBytes - filled);
        page.bytes.set(part, filled);
        at += part.length;
        position += part.length;
        if (position % this.#pageBytes !== 0 && position < to) continue;
        done++;
        page.loaded.resolve();
        this.#release(page);
      }
    };
    try {
      await request(clock, REQUEST_MS, signal, async (own) => {
        for await (const piece of (await store.get(key, { from, to }, own)).body) {
          own.throwIfAborted();
          metrics.downloadedBytes.inc(piece.length);
          take(piece);
        }
      });
    } catch (error) {
      // Their memory is not used again, in case the request goes on.
      for (const page of run.slice(done)) {
        page.loaded.reject(asReadError(error));
        this.#evict(page);
        this.#release(page);
      }
    }
  }
}

/** The storage core knows a file that is gone by its code, and to a reader all else is a reason to try another worker. */
export function asReadError(error: unknown): Error {
  const { message } = error as Error;
  if (hasCode(error, 'NOT_FOUND')) return Object.assign(new Error(message), { code: 'ENOENT' });
  return new ShoalError('UNAVAILABLE', message);
}
