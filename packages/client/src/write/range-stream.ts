import type { Location, Outcome, StreamLength } from '#common/protocol/messages';
import type { Allocation } from './batch-memory.ts';

/** What became of a section: the worker's answer, or how its connection failed. */
export type SendResult = Outcome | 'RESET' | 'SILENT';

/** What a stream needs before it sends again. */
export type RetryAction = 'back-off' | 'retry' | 'revive';

export interface Outgoing {
  readonly stream: RangeStream;
  readonly position: number;
  readonly allocations: readonly Allocation[];
  readonly sizeBytes: number;
}

/**
 * One attempt's batches for one range, from encoding to acknowledgement. A batch leaves the queue only when it is
 * acknowledged, so none can be forgotten between a failure and its resending. There is no I/O here.
 */
export class RangeStream {
  readonly range: number;
  location: Location | undefined;
  /** The last epoch that failed it. */
  failedEpoch = 0;
  /** It is backing off or being revived. */
  paused = false;
  /** These count the actions taken since the last acknowledgement. */
  readonly retries: Record<RetryAction, number> = { 'back-off': 0, retry: 0, revive: 0 };
  #queue: Allocation[] = [];
  /** Positions in the current location's stream. The queue starts at `acknowledged`. */
  #acknowledged = 0;
  #sent = 0;
  #inFlight = 0;
  readonly #failures = new Set<SendResult>();
  readonly #lengths = new Map<number, number>();

  constructor(range: number) {
    this.range = range;
  }

  get empty(): boolean {
    return this.#queue.length === 0 && this.#inFlight === 0;
  }

  get idle(): boolean {
    return this.#inFlight === 0;
  }

  get canSend(): boolean {
    return !this.paused && this.#failures.size === 0 && this.#sent - this.#acknowledged < this.#queue.length;
  }

  /** How much was acknowledged in each epoch. */
  lengths(): StreamLength[] {
    return [...this.#lengths].map(([epoch, length]) => ({ epoch, length }));
  }

  enqueue(allocation: Allocation): void {
    this.#queue.push(allocation);
  }

  /** The stream must be idle. A new epoch is a new stream, numbered from 0, of the batches not yet acknowledged. */
  moveTo(location: Location): void {
    if (location.epoch !== this.location?.epoch) this.#acknowledged = this.#sent = 0;
    this.location = location;
  }

  /** The next unsent batches, within `maxBytes`. With `atLeastOne`, a larger batch goes alone. */
  take(maxBytes: number, atLeastOne: boolean): Outgoing | undefined {
    const allocations: Allocation[] = [];
    let sizeBytes = 0;
    for (let index = this.#sent - this.#acknowledged; index < this.#queue.length; index++) {
      const allocation = this.#queue[index]!;
      if (sizeBytes + allocation.bytes.length > maxBytes && (allocations.length > 0 || !atLeastOne)) break;
      allocations.push(allocation);
      sizeBytes += allocation.bytes.length;
    }
    if (allocations.length === 0) return undefined;
    const position = this.#sent;
    this.#sent += allocations.length;
    this.#inFlight++;
    return { stream: this, position, allocations, sizeBytes };
  }

  /** Gives the batches that this acknowledges. */
  settle({ position, allocations }: Outgoing, outcome: SendResult): Allocation[] {
    this.#inFlight--;
    if (outcome !== 'STORED') this.#failures.add(outcome);
    const count = outcome === 'STORED' ? position + allocations.length - this.#acknowledged : 0;
    if (count <= 0) return [];
    this.#acknowledged += count;
    this.#lengths.set(this.location!.epoch, this.#acknowledged);
    Object.assign(this.retries, { 'back-off': 0, retry: 0, revive: 0 });
    return this.#queue.splice(0, count);
  }

  /** Rewinds after a failure, once every section in flight has been answered, and says what to do next. */
  rewind(): RetryAction | undefined {
    if (this.#inFlight > 0 || this.#failures.size === 0) return undefined;
    const action = this.#nextAction();
    this.#failures.clear();
    this.#sent = this.#acknowledged;
    this.retries[action]++;
    if (action === 'revive') this.failedEpoch = this.location!.epoch;
    return action;
  }

  #nextAction(): RetryAction {
    const saw = (...outcomes: SendResult[]): boolean =>
      outcomes.some((outcome) => this.#failures.has(outcome));
    if (saw('CLOSED', 'PEER_FAILED', 'SILENT')) return 'revive';
    // A reset may be no more than an idle connection being closed, and finding out costs little.
    if (saw('RESET', 'CORRUPT')) return this.retries.retry === 0 ? 'retry' : 'revive';
    // A gap that no busy reply explains means that the copy lacks what it once acknowledged.
    return saw('BUSY') ? 'back-off' : 'revive';
  }
}
