import pLimit from 'p-limit';
import { ShoalError } from '#common/errors';
import { IntervalSet } from '#common/protocol/interval-set';
import { MIB } from '#common/protocol/limits';
import type { Clock } from '#common/runtime/clock';
import { runningClock } from '#common/runtime/running-clock';
import { Wakeup } from '#common/runtime/waiting';

/** The budget is for this many whole chunks. Half of them may be on the move at once. */
const CHUNKS = 12;
const MAX_BUDGET_BYTES = 24 * MIB;
/** Once stalled readers hold all but this share of the budget, chunks shrink no further. */
const LEAST_SHARE = 1 / 32;
/** A chunk that its reader has not taken in this time is not waited for. */
const STALLED_MS = 100;
/** When stalled readers hold nearly twice the budget, those that have stalled this long are disconnected. */
const DISCONNECT_MS = 500;
const LOOK_MS = 25;
const MAX_WAIT_MS = 30_000;

export interface ChunkBuffer {
  readonly bytes: Buffer;
  /** The bytes are being sent, and `disconnect` would end that. */
  sending(disconnect: () => void): void;
  /** `abandoned` says that a read may still write to the bytes. */
  release(abandoned: boolean): void;
}

interface Send {
  readonly costBytes: number;
  readonly since: number;
  readonly disconnect: () => void;
}

interface Slab {
  /** The system commits only what is used. */
  readonly memory: ArrayBuffer;
  readonly free: IntervalSet;
}

/**
 * The memory of one store's chunks on their way out. Readers take turns at it, but never wait for one that has
 * stalled. That one keeps the chunk that it was being sent, and the others go on with smaller ones.
 */
export class ChunkMemory {
  readonly #clock: Clock;
  readonly #maxChunkBytes: number;
  readonly #budgetBytes: number;
  readonly #turn = pLimit(1);
  readonly #released: Wakeup;
  /** Both have the longest under way first. */
  readonly #sends = new Set<Send>();
  readonly #stalled = new Set<Send>();
  #slab: Slab | undefined;
  #usedBytes = 0;
  #stalledBytes = 0;

  constructor(clock: Clock, maxChunkBytes: number, poolBytes: number) {
    this.#clock = runningClock(clock);
    this.#maxChunkBytes = maxChunkBytes;
    this.#budgetBytes = Math.min(MAX_BUDGET_BYTES, Math.max(CHUNKS * maxChunkBytes, poolBytes));
    this.#released = new Wakeup(clock);
  }

  /** Nobody waits, and little is stalled, so a connection may have several chunks at once. */
  get plentiful(): boolean {
    return this.#turn.pendingCount === 0 && this.#stalledBytes < this.#budgetBytes / 4;
  }

  /** Runs `cut` in its turn, with the size that its chunk may have unless one batch is larger. */
  inTurn<T>(cut: (maxBytes: number) => T): Promise<T> {
    const deadline = this.#clock.now() + MAX_WAIT_MS;
    return this.#turn(async () => {
      for (; !this.#hasRoom(); await this.#released.wait(LOOK_MS)) {
        if (this.#clock.now() > deadline)
          throw new ShoalError('UNAVAILABLE', 'it has no memory for more readers');
      }
      const leftBytes = Math.max(this.#budgetBytes - this.#stalledBytes, this.#budgetBytes * LEAST_SHARE);
      return cut(Math.min(this.#maxChunkBytes, leftBytes / CHUNKS));
    });
  }

  /** `costBytes` is what it counts for, with the heap that goes with it. */
  take(sizeBytes: number, costBytes = sizeBytes): ChunkBuffer {
    const slabBytes = 2 * this.#budgetBytes;
    const slab = (this.#slab ??= {
      memory: new ArrayBuffer(slabBytes),
      free: new IntervalSet([{ from: 0, to: slabBytes }]),
    });
    const start = slab.free.intervals.find(({ from, to }) => to - from >= sizeBytes)?.from;
    if (start !== undefined) slab.free.remove(start, start + sizeBytes);
    this.#usedBytes += costBytes;
    let send: Send | undefined;
    return {
      bytes:
        start === undefined ? Buffer.allocUnsafeSlow(sizeBytes) : Buffer.from(slab.memory, start, sizeBytes),
      sending: (disconnect) => this.#sends.add((send = { costBytes, since: this.#clock.now(), disconnect })),
      release: (abandoned) => {
        if (send && !this.#sends.delete(send) && this.#stalled.delete(send)) this.#stalledBytes -= costBytes;
        if (abandoned && this.#slab === slab) this.#slab = undefined;
        if (start !== undefined) slab.free.add(start, start + sizeBytes);
        this.#usedBytes -= costBytes;
        this.#released.notify();
      },
    };
  }

  #hasRoom(): boolean {
    const now = this.#clock.now();
    for (const send of this.#sends) {
      if (now - send.since < STALLED_MS) break;
      this.#sends.delete(send);
      this.#stalled.add(send);
      this.#stalledBytes += send.costBytes;
    }
    if (this.#usedBytes >= 2 * this.#budgetBytes) {
      for (const { since, disconnect } of this.#stalled) if (now - since >= DISCONNECT_MS) disconnect();
      return false;
    }
    const leftBytes = this.#budgetBytes - this.#stalledBytes;
    // With the least chunks, many readers get a turn at once, so that a crowd of stalled ones is soon past.
    const movingBytes = leftBytes > this.#budgetBytes * LEAST_SHARE ? leftBytes / 2 : this.#budgetBytes / 4;
    return this.#usedBytes - this.#stalledBytes < movingBytes;
  }
}
