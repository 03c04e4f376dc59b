import type { Setbacks } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';

type Wait = 'memoryWaitMs' | 'diskWaitMs' | 'quotaWaitMs';

/** A writer that was turned away is back within this time, unless it has given up or gone elsewhere. */
const RETURN_MS = 3000;

/** Counts what befalls the pushes of one shuffle, for its job's history. Waits that overlap count once. */
export class SetbackTally {
  readonly #clock: Clock;
  readonly #totals: Setbacks = {
    retries: 0,
    memoryWaitMs: 0,
    diskWaitMs: 0,
    quotaWaitMs: 0,
    quotaRefusals: 0,
  };
  readonly #countedUntil = { memoryWaitMs: -Infinity, diskWaitMs: -Infinity, quotaWaitMs: -Infinity };
  #turnedAway: { wait: Wait; at: number } | undefined;
  /** There is one bit for each map that has pushed. */
  #maps = new Uint8Array(0);
  #isNew = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Gives what to call when the wait is over. */
  waitsForMemory(): () => void {
    this.#cameBack();
    const since = this.#clock.now();
    return () => this.#count('memoryWaitMs', since);
  }

  /** The writer waits from now until its next push. */
  turnedAway(wait: Wait): void {
    this.#cameBack();
    this.#turnedAway = { wait, at: this.#clock.now() };
  }

  refusedByQuota(): void {
    this.#cameBack();
    this.#totals.quotaRefusals++;
    this.#isNew = true;
  }

  stored(map: number, beginsAttempt: boolean): void {
    this.#cameBack();
    if (!beginsAttempt) return;
    const [byte, bit] = [map >> 3, 1 << (map & 7)];
    if (byte >= this.#maps.length) {
      const grown = new Uint8Array(2 * byte + 16);
      grown.set(this.#maps);
      this.#maps = grown;
    }
    if (this.#maps[byte]! & bit) {
      this.#totals.retries++;
      this.#isNew = true;
    }
    this.#maps[byte]! |= bit;
  }

  /** Gives the totals, unless all are 0, and whether they have changed since the last call. */
  report(): { setbacks: Setbacks | null; isNew: boolean } {
    const isNew = this.#isNew;
    this.#isNew = false;
    return { setbacks: Object.values(this.#totals).some(Boolean) ? { ...this.#totals } : null, isNew };
  }

  #cameBack(): void {
    const last = this.#turnedAway;
    this.#turnedAway = undefined;
    if (last && this.#clock.now() - last.at <= RETURN_MS) this.#count(last.wait, last.at);
  }

  #count(wait: Wait, since: number): void {
    const now = this.#clock.now();
    this.#totals[wait] += now - Math.max(since, this.#countedUntil[wait]);
    this.#countedUntil[wait] = now;
    this.#isNew = true;
  }
}
