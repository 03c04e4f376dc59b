import { setMaxListeners } from 'node:events';
import type { ShoalError } from '#common/errors';
import type { ApplicationLease } from '#common/protocol/messages';
import { abortError } from '#common/runtime/waiting';
import { Lease } from './lease.ts';
import type { Session, SessionSource } from './session.ts';

/** The span of one call, which ends early if its caller aborts it or its attachment closes. */
export interface Scope {
  readonly signal: AbortSignal;
  end(): void;
}

/** What an `Application` or a `Shuffle` holds while it is open, and the work under way through it. */
export class Attachment {
  readonly session: Session;
  readonly #cleanUps = new Set<(reason: ShoalError) => void>();
  #closedBy: ShoalError | undefined;

  constructor(source: SessionSource) {
    const { value, release } = source();
    this.session = value;
    this.onClose(release);
  }

  get closedBy(): ShoalError | undefined {
    return this.#closedBy;
  }

  checkOpen(): void {
    if (this.#closedBy) throw this.#closedBy;
  }

  /** Clean-ups run newest first. Gives the function that takes this one back. */
  onClose(cleanUp: (reason: ShoalError) => void): () => void {
    this.checkOpen();
    this.#cleanUps.add(cleanUp);
    return () => this.#cleanUps.delete(cleanUp);
  }

  holdLease(terms: ApplicationLease): void {
    const { leases, master, clock } = this.session;
    const { value, release } = leases.acquire(terms.application, () => new Lease(master, clock, terms));
    value.renewed(terms);
    this.onClose(release);
  }

  scope(caller: AbortSignal | undefined): Scope {
    if (caller?.aborted) throw abortError(caller);
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const forget = this.onClose(controller.abort.bind(controller));
    const onAbort = (): void => {
      controller.abort(abortError(caller!));
    };
    caller?.addEventListener('abort', onAbort);
    return {
      signal: controller.signal,
      end() {
        forget();
        caller?.removeEventListener('abort', onAbort);
      },
    };
  }

  async run<T>(caller: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const scope = this.scope(caller);
    try {
      return await work(scope.signal);
    } finally {
      scope.end();
    }
  }

  /** Calls under way, and later ones, fail with `reason`. */
  close(reason: ShoalError): void {
    if (this.#closedBy) return;
    this.#closedBy = reason;
    for (const cleanUp of [...this.#cleanUps].reverse()) cleanUp(reason);
    this.#cleanUps.clear();
  }
}
