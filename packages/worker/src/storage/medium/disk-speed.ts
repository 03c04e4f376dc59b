import { MIB } from '#common/protocol/limits';
import type { Clock } from '#common/runtime/clock';

/** What was measured counts half as much after this long. */
const HALF_LIFE_MS = 60_000;
/** The speed is unknown with less recent work than both of these, so an idle directory gets a fresh start. */
const LEAST_BYTES = 8 * MIB;
const LEAST_BUSY_MS = 1000;
/** The time of a smaller write is mostly that of opening the file and of the trips to the thread pool. */
const LEAST_WRITE_BYTES = MIB / 4;

/**
 * How fast a directory takes flushes: their bytes, over the time in which any flush or sync was under way. While the
 * page cache has room and nobody syncs, that is the speed of the cache, which is also all that writers feel.
 */
export class DiskSpeed {
  readonly #clock: Clock;
  #bytes = 0;
  #busyMs = 0;
  #running = 0;
  #countedAt: number;
  /** These files have had a measured write since their last sync. */
  readonly #unsynced = new Set<string>();

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#countedAt = clock.now();
  }

  /** Gives 0 while it is unknown. */
  get bytesPerSecond(): number {
    this.#count();
    const isKnown = this.#bytes >= LEAST_BYTES || (this.#bytes > 0 && this.#busyMs >= LEAST_BUSY_MS);
    return isKnown ? Math.ceil((1000 * this.#bytes) / Math.max(this.#busyMs, 1)) : 0;
  }

  async writing(path: string, sizeBytes: number, write: () => Promise<void>): Promise<void> {
    if (sizeBytes < LEAST_WRITE_BYTES) return write();
    await this.#timed(write);
    this.#bytes += sizeBytes;
    this.#unsynced.add(path);
  }

  /** Only a sync of bytes that were counted adds its time. */
  syncing(path: string, sync: () => Promise<void>): Promise<void> {
    return this.#unsynced.delete(path) ? this.#timed(sync) : sync();
  }

  removed(path: string): void {
    this.#unsynced.delete(path);
  }

  async #timed(step: () => Promise<void>): Promise<void> {
    this.#count();
    this.#running++;
    try {
      await step();
    } finally {
      this.#count();
      this.#running--;
    }
  }

  #count(): void {
    const elapsedMs = this.#clock.now() - this.#countedAt;
    const kept = 0.5 ** (elapsedMs / HALF_LIFE_MS);
    this.#countedAt += elapsedMs;
    this.#bytes *= kept;
    this.#busyMs = this.#busyMs * kept + (this.#running > 0 ? elapsedMs : 0);
  }
}
