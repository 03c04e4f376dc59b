import { ShoalError } from '#common/errors';
import { MAX_MAPS } from '#common/protocol/limits';

/** One shuffle's attempts that an engine has asked about. They are not stored, since the engine owns them. */
export class EngineAttempts {
  readonly #limit: number;
  readonly #knownLost = new Set<string>();
  #queued = new Set<string>();

  constructor(limit = MAX_MAPS) {
    this.#limit = limit;
  }

  /** Adds a caller's attempts to the next verification: all of them, or none. */
  queue(attempts: readonly string[]): void {
    const added = new Set(attempts.filter((attempt) => !this.#queued.has(attempt)));
    if (this.#queued.size + added.size > this.#limit) {
      throw new ShoalError(
        'UNAVAILABLE',
        `the next verification has no room for ${added.size} more attempts`,
      );
    }
    for (const attempt of added) this.#queued.add(attempt);
  }

  /** The attempts for a verification that begins now. */
  take(): Set<string> {
    const taken = this.#queued;
    this.#queued = new Set();
    return taken;
  }

  /** Gives those whose loss is new. Past the limit, the oldest losses are forgotten. */
  noteLost(attempts: Iterable<string>): string[] {
    const newlyLost = [...attempts].filter((attempt) => !this.#knownLost.has(attempt));
    for (const attempt of newlyLost) this.#knownLost.add(attempt);
    for (const oldest of this.#knownLost) {
      if (this.#knownLost.size <= this.#limit) break;
      this.#knownLost.delete(oldest);
    }
    return newlyLost;
  }
}
