import { setMaxListeners } from 'node:events';
import { ShoalError } from '#common/errors';
import type { ApplicationLease } from '#common/protocol/messages';
import { abortError } from '#common/runtime/waiting';
import { Lease } from './lease.ts';
import type { Session, SessionSource } from './session.ts';

/** The span of one call, which ends early if its caller aborts it or its attachment closes. */
export interface Scope {
  readonly signal: AbortSignal;
  end(): void;
  /** Stops work that was begun ahead of need. */
  cancel(): void;
}

const OVER = new ShoalError('ABORTED', 'the call is over');

/** What an `Application` or a `Shuffle` holds while it is open, and the work under way through it. */
export class Attachment {
  readonly session: Session;
  readonly #cleanUps = new Set<(reason: ShoalError) => void>();
  /** The application's, which its handles carry. Empty in an open cluster. */
  readonly credential: string;
  #closedBy: ShoalError | undefined;

  /** It holds the lease, with the lease's credential, so that work outlasts the token that began it. */
  constructor(source: SessionSource, terms: ApplicationLease) {
    const { value: session, release } = source(terms.credential || undefined);
    this.session = session;
    this.credential = terms.credential;
    this.onClose(release);
    const lease = session.leases.acquire(terms.application, () => new Lease(session, terms));
    lease.value.renewed(terms);
    this.onClose(lease.release);
    this.onClose(lease.value.onLost(this.close.bind(this)));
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
      cancel() {
        controller.abort(OVER);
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

  /** Runs the call that deletes what is attached, and closes. What is found to be gone already counts as deleted. */
  async delete(
    what: string,
    caller: AbortSignal | undefined,
    call: (signal: AbortSignal) => Promise<unknown>,
  ): Promise<void> {
    try {
      await this.run(caller, call);
    } catch (error) {
      if (this.#closedBy?.code !== 'NOT_FOUND') throw error;
    }
    this.close(new ShoalError('NOT_FOUND', `${what} was deleted`));
  }

  /** Calls under way, and later ones, fail with `reason`. */
  close(reason: ShoalError): void {
    if (this.#closedBy) return;
    this.#closedBy = reason;
    for (const cleanUp of [...this.#cleanUps].reverse()) cleanUp(reason);
    this.#cleanUps.clear();
  }
}
