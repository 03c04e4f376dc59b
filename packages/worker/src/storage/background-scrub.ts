import { sum } from '#common/collections';
import { messageOf } from '#common/errors';
import { KIB } from '#common/protocol/limits';
import { every, type Timer } from '#common/runtime/clock';
import { deferred } from '#common/runtime/waiting';
import type { Copy } from './copy.ts';
import { intactBatches, scrub } from './scrub.ts';
import type { Store } from './store.ts';

const MAX_LOOK_MS = 15_000;
/** A read counts for at least this much, since a small one costs the disk a seek all the same. */
const LEAST_READ_BYTES = 256 * KIB;

interface ScrubOptions {
  readonly intervalMs: number;
  readonly bytesPerSecond: () => number;
}

/**
 * Reads one store's copies back in turn, slowly, so that damage is mended while the other copy is still sound. It
 * only looks: what it finds goes to an ordinary scrub, which a verification then never waits behind.
 */
export class BackgroundScrub implements Timer {
  readonly #store: Store;
  readonly #options: ScrubOptions;
  readonly #timer: Timer;
  /** When each copy was last read back, or else first seen. Most are deleted before their first turn. */
  readonly #readAt = new WeakMap<Copy, number>();
  #running = false;
  #cancelled = false;

  constructor(store: Store, options: ScrubOptions) {
    this.#store = store;
    this.#options = options;
    this.#timer = every(store.clock, Math.min(MAX_LOOK_MS, options.intervalMs / 2), () => {
      if (this.#running) return;
      this.#running = true;
      void this.#round().finally(() => (this.#running = false));
    });
  }

  cancel(): void {
    this.#cancelled = true;
    this.#timer.cancel();
  }

  async #round(): Promise<void> {
    const { clock, log, directory } = this.#store;
    for (const copy of this.#store.copies()) {
      const readAt = this.#readAt.get(copy);
      if (readAt !== undefined && (clock.now() - readAt < this.#options.intervalMs || !this.#mayRead(copy)))
        continue;
      this.#readAt.set(copy, clock.now());
      if (readAt === undefined) continue;
      await this.#readBack(copy).catch((error: unknown) => {
        if (this.#mayRead(copy))
          log.warn({ copy: copy.key }, `cannot scrub in ${directory.base}: ${messageOf(error)}`);
      });
    }
  }

  async #readBack(copy: Copy): Promise<void> {
    const damage = new Set<string>();
    for (const block of [...copy.blocks]) {
      for await (const entries of intactBatches(copy, block, damage)) {
        const sizeBytes = sum(entries, (entry) => entry.sizeBytes);
        this.#store.metrics.scrubbedBytes.inc(sizeBytes);
        if (this.#mayRead(copy)) await this.#pause(Math.max(sizeBytes, LEAST_READ_BYTES));
        if (!this.#mayRead(copy)) return;
      }
      if ([...damage].some((name) => !copy.damage.has(name))) return scrub(copy);
    }
  }

  #mayRead({ dropped }: Copy): boolean {
    return (
      !dropped &&
      !this.#cancelled &&
      this.#store.health.state !== 'failed' &&
      this.#options.bytesPerSecond() > 0
    );
  }

  #pause(sizeBytes: number): Promise<void> {
    const { promise, resolve } = deferred();
    this.#store.clock.after((sizeBytes / this.#options.bytesPerSecond()) * 1000, resolve, {
      background: true,
    });
    return promise;
  }
}
