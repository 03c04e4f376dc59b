import type { Location, Outcome, StreamLength } from '#common/protocol/messages';
import type { Slot } from './batch-memory.ts';

/** What became of a section: the worker's answer, or how its connection failed. */
export type Fate = Outcome | 'RESET' | 'SILENT';

/** What a stream needs before it sends again. */
export type Remedy = 'back-off' | 'retry' | 'revive';

export interface Outgoing {
  readonly stream: RangeStream;
  readonly position: number;
  readonly slots: readonly Slot[];
  readonly sizeBytes: number;
}

/**
 * One attempt's batches for one range, from sealing to acknowledgement. A batch leaves the queue only when it is
 * acknowledged, so none can be forgotten between a failure and its resending. There is no I/O here.
 */
export class RangeStream {
  readonly range: number;
  location: Location | undefined;
  /** The last epoch that failed it. */
  failedEpoch = 0;
  /** It is backing off or being revived. */
  paused = false;
  /** Remedies since the last acknowledgement. */
  readonly setbacks: Record<Remedy, number> = { 'back-off': 0, retry: 0, revive: 0 };
  #queue: Slot[] = [];
  /** Positions in the current location's stream. The queue starts at `acknowledged`. */
  #acknowledged = 0;
  #sent = 0;
  #inFlight = 0;
  readonly #failures = new Set<Fate>();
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

  enqueue(slot: Slot): void {
    this.#queue.push(slot);
  }

  /** Only while idle. A new epoch is a new stream, numbered from 0, of the batches not yet acknowledged. */
  moveTo(location: Location): void {
    if (location.epoch !== this.location?.epoch) this.#acknowledged = this.#sent = 0;
    this.location = location;
  }

  /** The next unsent batches, within `maxBytes`. With `atLeastOne`, a larger batch goes alone. */
  take(maxBytes: number, atLeastOne: boolean): Outgoing | undefined {
    const slots: Slot[] = [];
    let sizeBytes = 0;
    for (let index = this.#sent - this.#acknowledged; index < this.#queue.length; index++) {
      const slot = this.#queue[index]!;
      if (sizeBytes + slot.bytes.length > maxBytes && (slots.length > 0 || !atLeastOne)) break;
      slots.push(slot);
      sizeBytes += slot.bytes.length;
    }
    if (slots.length === 0) return undefined;
    const position = this.#sent;
    this.#sent += slots.length;
    this.#inFlight++;
    return { stream: this, position, slots, sizeBytes };
  }

  /** Gives the batches that this acknowledges. */
  settle({ position, slots }: Outgoing, fate: Fate): Slot[] {
    this.#inFlight--;
    if (fate !== 'STORED') this.#failures.add(fate);
    const count = fate === 'STORED' ? position + slots.length - this.#acknowledged : 0;
    if (count <= 0) return [];
    this.#acknowledged += count;
    this.#lengths.set(this.location!.epoch, this.#acknowledged);
    Object.assign(this.setbacks, { 'back-off': 0, retry: 0, revive: 0 });
    return this.#queue.splice(0, count);
  }

  /** Once every section in flight has been answered, rewinds after any failure, and says what it calls for. */
  rewind(): Remedy | undefined {
    if (this.#inFlight > 0 || this.#failures.size === 0) return undefined;
    const remedy = this.#remedy();
    this.#failures.clear();
    this.#sent = this.#acknowledged;
    this.setbacks[remedy]++;
    if (remedy === 'revive') this.failedEpoch = this.location!.epoch;
    return remedy;
  }

  #remedy(): Remedy {
    const saw = (...fates: Fate[]): boolean => fates.some((fate) => this.#failures.has(fate));
    if (saw('CLOSED', 'PEER_FAILED', 'SILENT')) return 'revive';
    // A reset may be no more than an idle connection being closed, and finding out costs little.
    if (saw('RESET', 'CORRUPT')) return this.setbacks.retry === 0 ? 'retry' : 'revive';
    // A gap that no busy reply explains means that the copy lacks what it once acknowledged.
    return saw('BUSY') ? 'back-off' : 'revive';
  }
}
