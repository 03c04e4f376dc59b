import type { VerifyReply } from '#common/protocol/messages';
import { ignore } from '#common/runtime/waiting';
import type { Session } from './session.ts';

/** A verification reads the shuffle back. */
const VERIFY_WORK_MS = 6 * 3600_000;
const REPORT_EVERY_MS = 10_000;
const REPORT_CALL_MS = 1000;

/** Has the master verify one shuffle's copies. */
export class DamageChecks {
  readonly #session: Session;
  readonly #shuffle: string;
  readonly #signal: AbortSignal;
  readonly #reportedAt = new Map<number, number>();

  constructor(session: Session, shuffle: string, signal: AbortSignal) {
    this.#session = session;
    this.#shuffle = shuffle;
    this.#signal = signal;
  }

  verify(ranges: number[], signal: AbortSignal): Promise<VerifyReply> {
    return this.#session.master.call(
      'Verify',
      { shuffle: this.#shuffle, ranges },
      { signal, workMs: VERIFY_WORK_MS },
    );
  }

  /** Has a damaged copy found and healed, while the read goes on with another. */
  report(range: number): void {
    const { clock, master } = this.#session;
    if (clock.now() - (this.#reportedAt.get(range) ?? -Infinity) < REPORT_EVERY_MS) return;
    this.#reportedAt.set(range, clock.now());
    // The master carries on after the call's deadline.
    const options = { signal: this.#signal, timeoutMs: REPORT_CALL_MS };
    master.callOnce('Verify', { shuffle: this.#shuffle, ranges: [range] }, options).catch(ignore);
  }
}
