import type { MasterClient } from '#common/control/master-client';
import { hasCode, ShoalError, toShoalError } from '#common/errors';
import type { ApplicationLease } from '#common/protocol/messages';
import type { Clock, Timer } from '#common/runtime/clock';
import { seconds } from '#common/runtime/waiting';

const MIN_CALL_MS = 2000;
const RETRY_MS = 500;
/** A restart of the master is worth no warning. */
const QUIET_PERIODS = 2;

/** Renews one lease in place of a thread that is too busy to. */
export interface BackupRenewer {
  /** The lease has just been renewed. The backup renewer takes over if it does not hear this again in time. */
  renewed(terms: ApplicationLease, masters: readonly string[]): void;
  /** The pass from its own latest renewal, if it has made one since. */
  newerPass(): string | undefined;
  close(): void;
}

interface LeaseOwner {
  readonly master: MasterClient;
  readonly clock: Clock;
  readonly realClock: Clock;
  readonly warn: (message: string) => void;
  readonly newBackupRenewer: (() => BackupRenewer) | undefined;
  pass: () => string;
}

/** Renewals that have failed in a row. */
interface Outage {
  readonly since: number;
  problem: string;
  warned: boolean;
}

/** Keeps an application alive while this process is attached to it. It does not keep the process alive. */
export class Lease {
  readonly #owner: LeaseOwner;
  readonly #backup: BackupRenewer | undefined;
  readonly #closed = new AbortController();
  readonly #listeners = new Set<(reason: ShoalError) => void>();
  #terms: ApplicationLease;
  #timer: Timer | undefined;
  #outage: Outage | undefined;

  constructor(owner: LeaseOwner, terms: ApplicationLease) {
    this.#owner = owner;
    this.#terms = terms;
    this.#backup = owner.newBackupRenewer?.();
    // An open cluster has no passes.
    owner.pass = () => this.#terms.pass && (this.#backup?.newerPass() ?? this.#terms.pass);
  }

  /** The master has just renewed it. */
  renewed(terms: ApplicationLease): void {
    if (this.#closed.signal.aborted) return;
    this.#terms = terms;
    this.#outage = undefined;
    this.#backup?.renewed(terms, this.#owner.master.addressesFromCurrent);
    this.#schedule(terms.renewEveryMs);
  }

  /** The listener hears that the application is gone. Gives the function that takes it back. */
  onLost(listener: (reason: ShoalError) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  close(): void {
    this.#closed.abort(new ShoalError('CLOSED', 'the lease is given up'));
    this.#timer?.cancel();
    this.#backup?.close();
  }

  #schedule(delayMs: number): void {
    this.#timer?.cancel();
    this.#timer = this.#owner.realClock.after(delayMs, () => void this.#renew(), { background: true });
  }

  async #renew(): Promise<void> {
    const { application, renewEveryMs } = this.#terms;
    const options = { signal: this.#closed.signal, timeoutMs: Math.max(renewEveryMs, MIN_CALL_MS) };
    try {
      this.renewed(await this.#owner.master.callOnce('RenewApplication', { application }, options));
    } catch (error) {
      if (this.#closed.signal.aborted) return;
      if (hasCode(error, 'NOT_FOUND', 'CLOSED')) this.#lost(toShoalError(error));
      else this.#failed(toShoalError(error));
    }
  }

  #failed({ message, retryable }: ShoalError): void {
    const { clock, warn } = this.#owner;
    const { application, renewEveryMs } = this.#terms;
    const outage = (this.#outage ??= { since: clock.now(), problem: message, warned: false });
    outage.problem = message;
    this.#schedule(Math.min(renewEveryMs, RETRY_MS));
    if (outage.warned || (retryable && clock.now() - outage.since < QUIET_PERIODS * renewEveryMs)) return;
    outage.warned = true;
    warn(`the lease of application ${application} cannot be renewed, so its data may expire: ${message}`);
  }

  #lost({ code, message }: ShoalError): void {
    const outage = this.#outage;
    const why = outage
      ? `; its lease could not be renewed for ${seconds(this.#owner.clock.now() - outage.since)}: ${outage.problem}`
      : '';
    const reason = new ShoalError(code, message + why);
    for (const listener of [...this.#listeners]) listener(reason);
  }
}
