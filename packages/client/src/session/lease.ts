import type { MasterClient } from '#common/control/master-client';
import { hasCode, ShoalError } from '#common/errors';
import type { ApplicationLease } from '#common/protocol/messages';
import type { Clock, Timer } from '#common/runtime/clock';

const MIN_CALL_MS = 2000;
const RETRY_MS = 500;

interface Holder {
  readonly master: MasterClient;
  readonly realClock: Clock;
  pass: string;
}

/** Keeps an application alive while this process is attached to it. It does not keep the process alive. */
export class Lease {
  readonly #holder: Holder;
  readonly #closed = new AbortController();
  #terms: ApplicationLease;
  #timer: Timer | undefined;

  constructor(holder: Holder, terms: ApplicationLease) {
    this.#holder = holder;
    this.#terms = terms;
  }

  /** The master has just renewed it. */
  renewed(terms: ApplicationLease): void {
    this.#terms = terms;
    this.#holder.pass = terms.pass;
    this.#schedule(terms.renewEveryMs);
  }

  close(): void {
    this.#closed.abort(new ShoalError('CLOSED', 'the lease is given up'));
    this.#timer?.cancel();
  }

  #schedule(delayMs: number): void {
    this.#timer?.cancel();
    if (this.#closed.signal.aborted) return;
    this.#timer = this.#holder.realClock.after(delayMs, () => void this.#renew(), { background: true });
  }

  async #renew(): Promise<void> {
    const { application, renewEveryMs } = this.#terms;
    const options = { signal: this.#closed.signal, timeoutMs: Math.max(renewEveryMs, MIN_CALL_MS) };
    try {
      this.renewed(await this.#holder.master.callOnce('RenewApplication', { application }, options));
    } catch (error) {
      // An application that is gone shows in the next call that needs it.
      if (!hasCode(error, 'NOT_FOUND')) this.#schedule(Math.min(renewEveryMs, RETRY_MS));
    }
  }
}
