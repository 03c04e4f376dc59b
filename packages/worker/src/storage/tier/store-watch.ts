import type { Logger } from 'pino';
import { messageOf, ShoalError } from '#common/errors';
import type { TierReport } from '#common/protocol/messages';
import type { ObjectStore } from '#common/remote/object-store';
import { confirmMarker } from '#common/remote/calls';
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

/** Knows whether the object store works for this thread, and is the master's. */
export class StoreWatch {
  /** Looks now, and gives the problem if there is one. */
  readonly check = coalesce(() => this.#check());
  readonly #parts: WatchParts;
  #report: TierReport = { ready: false, problem: '' };
  #state: string | undefined;
  #wasReady = false;
  #failures = 0;
  #timer: Timer | undefined;

  constructor(parts: WatchParts) {
    this.#parts = parts;
    parts.signal.addEventListener('abort', () => this.#timer?.cancel());
  }

  get report(): TierReport {
    return this.#report;
  }

  /** The marker shows that the master has the tier on too. */
  get wasReady(): boolean {
    return this.#wasReady;
  }

  follow(state: string): void {
    if (state === this.#state) return;
    this.#state = state;
    this.#wasReady = false;
    this.#failures = 0;
    void this.check();
  }

  async confirmWorking(): Promise<void> {
    const problem = await this.check();
    if (problem !== undefined) throw new ShoalError('UNAVAILABLE', problem);
  }

  async #check(): Promise<string | undefined> {
    const { store, clock, signal } = this.#parts;
    if (this.#state === undefined) return 'this worker has not heard from the master yet';
    const problem = await confirmMarker(store, this.#state, clock, signal).then(() => undefined, messageOf);
    if (signal.aborted) return 'the worker is stopping';
    this.#failures = problem === undefined ? 0 : this.#failures + 1;
    this.#timer?.cancel();
    const delayMs =
      problem === undefined ? CHECK_MS : Math.min(FIRST_RETRY_MS * 2 ** this.#failures, MAX_RETRY_MS);
    this.#timer = clock.after(delayMs, () => void this.check(), { background: true });
    if (problem === undefined || this.#wasReady || this.#failures > QUIET_FAILURES) this.#set(problem);
    return problem;
  }

  #set(problem: string | undefined): void {
    const { store, log, changed } = this.#parts;
    const before = this.#report;
    this.#report = { ready: problem === undefined, problem: problem ?? '' };
    this.#wasReady ||= this.#report.ready;
    if (before.ready === this.#report.ready && Boolean(before.problem) === Boolean(problem)) return;
    if (problem !== undefined) log.warn(`cannot use the object store: ${problem}`);
    else if (before.problem) log.info(`${store.name} works again`);
    changed();
  }
}
