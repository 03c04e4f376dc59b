import type { ControlService, Link, LinkListener, Method } from '#common/control/channel';
import type { Directions } from '#common/control/master-list';
import { ShoalError, toShoalError } from '#common/errors';
import { encode } from '#common/protocol/messages';
import { systemClock } from '#common/runtime/clock';
import { abortable, ignore, Wakeup, within } from '#common/runtime/waiting';
import type { Master } from '../master.ts';
import { Roster } from './roster.ts';

/** A takeover is often this close, and a caller that waits for it is served sooner than one that backs off. */
const HOLD_MS = 300;
/** An election within etcd takes less than this. */
const CONFIRM_MS = 3000;

/** This master's time as the leader. */
export interface Term {
  readonly master: Master;
  /** Aborts at its end. */
  readonly signal: AbortSignal;
  /** Resolves once a quorum has said that it lasts. */
  readonly confirm: () => Promise<void>;
}

/** Takes every call: to the leader's own master while there is one, and otherwise to say where to go. */
export class LeaderRouter implements ControlService {
  /** This master's, which is known once it listens. */
  address = '';
  readonly #changed = new Wakeup(systemClock);
  readonly #workers = new Set<Link>();
  #roster = new Roster();
  #directions: Directions = { masters: [] };
  #term: Term | undefined;
  #trouble: string | undefined = 'it has not joined the others yet';

  get roster(): Roster {
    return this.#roster;
  }

  get term(): Term | undefined {
    return this.#term?.signal.aborted ? undefined : this.#term;
  }

  /** The term, if a quorum confirms it. A leader that is cut off or was frozen learns of its end only seconds later. */
  async confirmedTerm(): Promise<Term | undefined> {
    const { term } = this;
    if (!term) return undefined;
    const [outcome] = await Promise.allSettled([within(systemClock, CONFIRM_MS, 'a quorum', term.confirm())]);
    return outcome.status === 'fulfilled' && term === this.term ? term : undefined;
  }

  /** Why this master neither leads nor follows. */
  get problem(): string | undefined {
    if (this.#isSettled()) return undefined;
    return this.#trouble ? `no quorum: ${this.#trouble}` : 'no leader yet';
  }

  directions(): Directions {
    return this.#directions;
  }

  setRoster(roster: Roster): void {
    const before = this.#directions.masters.join();
    this.#roster = roster;
    this.#directions = roster.directionsFrom(this.address);
    this.#trouble = undefined;
    if (this.#directions.masters.join() !== before) for (const link of this.#workers) this.#sendMasters(link);
    this.#changed.notify();
  }

  /** What it knew of the leader may be stale. */
  setCutOff(trouble: string): void {
    this.#roster = new Roster();
    this.#directions = { masters: this.#directions.masters };
    this.#trouble = trouble;
  }

  setTerm(term: Term | undefined): void {
    this.#term = term;
    this.#changed.notify();
  }

  /** Gives false if it neither leads nor follows by then. */
  settled(timeoutMs: number, signal?: AbortSignal): Promise<boolean> {
    return this.#changed.until(() => this.#isSettled(), timeoutMs, signal);
  }

  async screen(method: Method, credential: string | undefined): Promise<void> {
    const term = this.term ?? (await this.#awaitTerm());
    await abortable(term.master.screen(method, credential), term.signal);
  }

  async handle(
    method: Method,
    request: Uint8Array,
    signal: AbortSignal,
    credential?: string,
    dialled?: string,
  ): Promise<Uint8Array> {
    const term = this.term ?? (await this.#awaitTerm(signal));
    return abortable(term.master.handle(method, request, signal, credential, dialled), term.signal);
  }

  attach(link: Link): LinkListener {
    let ended = false;
    const close = (error?: ShoalError): void => {
      ended = true;
      this.#workers.delete(link);
      link.close(error);
    };
    const attached = this.#awaitTerm().then(({ master }) => {
      if (ended) return undefined;
      this.#workers.add(link);
      this.#sendMasters(link);
      return master.attach({ send: link.send.bind(link), close });
    });
    attached.catch((error: unknown) => {
      close(toShoalError(error));
    });
    return {
      message(bytes) {
        attached.then((listener) => listener?.message(bytes), ignore);
      },
      closed(error) {
        close(error);
        attached.then((listener) => listener?.closed(error), ignore);
      },
    };
  }

  /** Ends every worker's stream when a term ends, even one that has not registered yet. */
  disconnectWorkers(reason: ShoalError): void {
    for (const link of this.#workers) link.close(reason);
    this.#workers.clear();
  }

  #isSettled(): boolean {
    return this.term !== undefined || this.#directions.leader !== undefined;
  }

  async #awaitTerm(signal?: AbortSignal): Promise<Term> {
    await this.settled(HOLD_MS, signal);
    if (this.term) return this.term;
    const why = this.problem ? `has ${this.problem}` : `follows the leader at ${this.#directions.leader}`;
    throw new ShoalError('UNAVAILABLE', `the master at ${this.address} ${why}`);
  }

  /** A worker's one stream may outlast every master that it first heard of. */
  #sendMasters(link: Link): void {
    link.send(encode('Command', { masters: { addresses: [...this.#directions.masters] } }));
  }
}
