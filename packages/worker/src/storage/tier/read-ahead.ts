import { groupBy } from '#common/collections';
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
/** A window is half read on average, so each object that is being read may take more than an even share of the pages. */
const OVERBOOKING = 1.4;
/** An object counts as being read for this long after a reader has asked about it. */
const EXPECTED_MS = 5000;
/** What was read ahead is kept for its reader until that has been away this long. */
const KEPT_MS = 30_000;
/** Readers that have stalled may hold this share of the pages. */
const LENT_SHARE = 1 / 8;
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

/** Each gives back memory that was lent for sending. */
export type Loans = (() => void)[];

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
  /** The pages of one request share this. It has the number of the page after them, and of the furthest that was read. */
  readonly window: { usedAt: number; readonly end: number; reached: number };
  /** Its request and its readers hold it. */
  holds: number;
  unreadBytes: number;
  /** It is half way through its window, and whoever gets here asks for the next. */
  isMark: boolean;
}

/** Turns many small reads of objects into few large requests, in a fixed amount of memory. */
export class ReadAhead {
  readonly #parts: ReadAheadParts;
  readonly #pageBytes: number;
  readonly #maxPages: number;
  readonly #released: Wakeup;
  /** The least recently used comes first. */
  readonly #pages = new Set<Page>();
  /** Each has here when it was last asked about, and the earliest comes first. */
  readonly #expected = new Map<CachedObject, number>();
  #lent = 0;
  #usedAt = 0;

  constructor(parts: ReadAheadParts) {
    this.#parts = parts;
    this.#pageBytes = Math.min(PAGE_BYTES, Math.ceil(parts.budgetBytes / LEAST_PAGES));
    this.#maxPages = Math.floor(parts.budgetBytes / this.#pageBytes);
    this.#released = new Wakeup(parts.clock);
  }

  /**
   * Fills `target`, and gives it. With `loans` it may give the pages' own memory instead, which stays as it is until those are
   * called.
   */
  async read(
    object: CachedObject,
    position: number,
    target: Uint8Array,
    loans?: Loans,
  ): Promise<Uint8Array[]> {
    const end = Math.ceil((position + target.length) / this.#pageBytes);
    const parts: Uint8Array[] = [];
    for (let filled = 0; filled < target.length;) {
      const number = Math.floor((position + filled) / this.#pageBytes);
      const page = this.#hold(object, number, end) ?? (await this.#awaitRoom(object, number, end));
      try {
        if (page.isMark) this.#fetch(object, page.window.end, 0);
        page.isMark = false;
        await page.loaded.promise;
        const bytes = page.bytes
          .subarray(position + filled - number * this.#pageBytes)
          .subarray(0, target.length - filled);
        const place = target.subarray(filled, (filled += bytes.length));
        page.unreadBytes -= bytes.length;
        parts.push(loans && this.#lend(page, loans) ? bytes : (place.set(bytes), place));
      } finally {
        this.#release(page);
      }
    }
    return parts;
  }

  /** A reader asks about all of a range's objects before it reads any, so the first need not take the others' share. */
  expect(object: CachedObject): void {
    this.#expected.delete(object);
    if (object.sizeBytes > 0) this.#expected.set(object, this.#parts.clock.now());
    this.#expire();
  }

  /** The next reads of the object go to the store. Its pages' memory is used again in its turn. */
  forget(object: CachedObject): void {
    object.pages.clear();
  }

  trim(): void {
    if (this.#parts.clock.now() - this.#usedAt < IDLE_MS) return;
    for (const page of this.#pages) if (page.holds === 0) this.#evict(page);
  }

  /** The reader needs the pages before `end`. */
  #hold(object: CachedObject, number: number, end: number): Page | undefined {
    if (!object.pages.has(number)) this.#fetch(object, number, end - number);
    const page = object.pages.get(number);
    if (!page) return undefined;
    page.holds++;
    for (const { window } of [page, object.pages.get(number - 1) ?? page])
      window.reached = Math.max(window.reached, number);
    page.window.usedAt = this.#usedAt = this.#parts.clock.now();
    this.#pages.delete(page);
    this.#pages.add(page);
    return page;
  }

  async #awaitRoom(object: CachedObject, number: number, end: number): Promise<Page> {
    let page: Page | undefined;
    await this.#released.until(() => (page = this.#hold(object, number, end)) !== undefined, REQUEST_MS);
    if (!page)
      throw new ShoalError('UNAVAILABLE', `${this.#parts.store.name} is too slow for this many readers`);
    return page;
  }

  #lend(page: Page, loans: Loans): boolean {
    if (this.#lent >= this.#maxPages * LENT_SHARE) return false;
    page.holds++;
    this.#lent++;
    loans.push(() => {
      this.#lent--;
      this.#release(page);
    });
    return true;
  }

  #release(page: Page): void {
    if (--page.holds === 0) this.#released.notify();
  }

  /** Starts one request for missing pages. Only those that are needed now may push out what another reader waits for. */
  #fetch(object: CachedObject, first: number, needed: number): void {
    const now = this.#parts.clock.now();
    const isSpare = (page: Page): boolean =>
      page.unreadBytes <= 0 ||
      // Readers pass over duplicates and losing attempts.
      page.number < page.window.reached ||
      now - page.window.usedAt > KEPT_MS ||
      page.object.pages.get(page.number) !== page;
    const idle = groupBy(
      [...this.#pages].filter(({ holds }) => holds === 0),
      isSpare,
    );
    const [spare, awaited] = [idle.get(true) ?? [], idle.get(false) ?? []];
    const room = this.#maxPages - this.#pages.size + spare.length;
    if (needed === 0 && room < this.#maxPages / 2) return;
    this.#expire();
    const reading = new Set([object, ...this.#expected.keys(), ...awaited.map((page) => page.object)]).size;
    const ahead = Math.min(
      WINDOW_BYTES / this.#pageBytes,
      (this.#maxPages * OVERBOOKING) / reading,
      room / 2,
    );
    const wanted = Math.max(needed, Math.floor(ahead));
    const limit = Math.min(
      first + Math.min(wanted, room + awaited.length),
      Math.ceil(object.sizeBytes / this.#pageBytes),
    );
    let end = first;
    while (end < limit && !object.pages.has(end)) end++;

    const window = { usedAt: now, end, reached: first };
    const run = Array.from({ length: end - first }, (_, index): Page => {
      const number = first + index;
      const victim = this.#pages.size < this.#maxPages ? undefined : (spare.shift() ?? awaited.shift());
      if (victim) this.#evict(victim);
      const bytes = victim?.bytes ?? Buffer.allocUnsafeSlow(this.#pageBytes);
      const unreadBytes = Math.min(this.#pageBytes, object.sizeBytes - number * this.#pageBytes);
      const isMark = number === (first + end) >> 1;
      const page = { object, number, bytes, window, unreadBytes, isMark, loaded: deferred(), holds: 1 };
      object.pages.set(number, page);
      this.#pages.add(page);
      return page;
    });
    if (run.length > 0) void this.#load(object, run);
  }

  #expire(): void {
    for (const [object, at] of this.#expected) {
      if (this.#parts.clock.now() - at < EXPECTED_MS) return;
      this.#expected.delete(object);
    }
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
