import type { Logger } from 'pino';
import { messageOf, ShoalError } from '#common/errors';
import type { TierReport } from '#common/protocol/messages';
import type { ObjectStore } from '#common/remote/object-store';
import { readMarker } from '#common/remote/calls';
import type { Clock, Timer } from '#common/runtime/clock';
import { coalesce } from '#common/runtime/waiting';

const CHECK_MS = 60_000;
const FIRST_RETRY_MS = 100;
const MAX_RETRY_MS = 5000;
/** A master that has just started may not have written its marker yet. */
const QUIET_FAILURES = 4;

interface WatchParts {
  readonly store: ObjectStore;
  readonly clock: Clock;
  readonly log: Logger;
  readonly signal: AbortSignal;
  readonly changed: () => void;
}

/** Knows whether the object store works for this thread, and what its marker says. */
export class StoreWatch {
  /** Looks now, and gives the problem if there is one. */
  readonly check = coalesce(() => this.#check());
  readonly #parts: WatchParts;
  #report: TierReport = { marker: '', problem: '' };
  #state: string | undefined;
  #hasWorked = false;
  #failures = 0;
  #timer: Timer | undefined;

  constructor(parts: WatchParts) {
    this.#parts = parts;
    parts.signal.addEventListener('abort', () => this.#timer?.cancel());
  }

  get report(): TierReport {
    return this.#report;
  }

  /** This is the state of a master that has the tier on too. */
  get state(): string | undefined {
    return this.#state;
  }

  follow(state: string | undefined): void {
    if (state !== this.#state) {
      this.#report = { marker: '', problem: '' };
      this.#hasWorked = false;
      this.#failures = 0;
    }
    this.#state = state;
    void this.check();
  }

  async confirmWorking(): Promise<void> {
    const problem = await this.check();
    if (problem !== undefined) throw new ShoalError('UNAVAILABLE', problem);
  }

  async #check(): Promise<string | undefined> {
    const { store, clock, signal } = this.#parts;
    const state = this.#state;
    if (state === undefined) return 'this worker has no master with rss.storage.remote';
    const report = await readMarker(store, state, clock, signal).then(
      (marker) => ({ marker, problem: '' }),
      (error: unknown) => ({ marker: '', problem: messageOf(error) }),
    );
    if (signal.aborted || state !== this.#state) return 'the worker is stopping, or has another master';
    const problem = report.problem || undefined;
    this.#failures = problem === undefined ? 0 : this.#failures + 1;
    this.#timer?.cancel();
    const delayMs =
      problem === undefined ? CHECK_MS : Math.min(FIRST_RETRY_MS * 2 ** this.#failures, MAX_RETRY_MS);
    this.#timer = clock.after(delayMs, () => void this.check(), { background: true });
    if (problem === undefined || this.#hasWorked || this.#failures > QUIET_FAILURES) this.#set(report);
    return problem;
  }

  #set(report: TierReport): void {
    const { store, log, changed } = this.#parts;
    const before = this.#report;
    this.#report = report;
    this.#hasWorked ||= !report.problem;
    if (report.problem && !before.problem) log.warn(`cannot use the object store: ${report.problem}`);
    if (before.problem && !report.problem) log.info(`${store.name} works again`);
    if (before.marker !== report.marker || Boolean(before.problem) !== Boolean(report.problem)) changed();
  }
}
