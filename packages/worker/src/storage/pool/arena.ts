import { MAX_PAYLOAD_BYTES, MIB } from '#common/protocol/limits';
import type { Clock } from '#common/runtime/clock';
import { deferred } from '#common/runtime/waiting';
import { PoolShares } from './shares.ts';

const MAX_SLAB_BYTES = 1024 * MIB;
/** Clients' pushes leave this share to forwarded ones, so that two full workers cannot starve each other. */
const REPLICA_RESERVE = 1 / 8;
/** Beside other tenants, one that has its share leaves this much more to them. */
const FAIR_RESERVE = 1 / 4;

/** Contiguous bytes of the pool, returned when their last holder lets go. */
export class Reservation {
  readonly bytes: Buffer;
  readonly #free: () => void;
  #holders = 1;

  constructor(bytes: Buffer, free: () => void) {
    this.bytes = bytes;
    this.#free = free;
  }

  retain(): this {
    this.#holders++;
    return this;
  }

  release(): void {
    if (--this.#holders === 0) this.#free();
    else if (this.#holders < 0) throw new Error('a reservation was released twice');
  }
}

export interface ReserveRequest {
  readonly sizeBytes: number;
  /** It may use the reserve. */
  readonly replica: boolean;
  readonly tenant?: string;
}

interface Slab {
  readonly memory: Buffer;
  /** Counts the reservations that touch each buffer. */
  readonly reservations: Uint32Array;
}

interface Waiter {
  readonly request: ReserveRequest;
  readonly grant: (reservation: Reservation | undefined) => void;
}

/**
 * One directory's share of the pool: `buffers` fixed buffers, side by side. Reservations are cut one after another,
 * so pushes of any partitions share a buffer, and a buffer is reused once no reservation touches it.
 */
export class Arena {
  readonly capacityBytes: number;
  /** The largest reservation that is sure to fit in time. */
  readonly maxReservationBytes: number;
  readonly #bufferBytes: number;
  readonly #clock: Clock;
  readonly #slabs: Slab[] = [];
  readonly #waiters = new Set<Waiter>();
  readonly #shares: PoolShares;
  #slabIndex = 0;
  #cursor = 0;
  #usedBytes = 0;
  /** A wait has timed out and nothing has been freed since, so waiting again would only delay others. */
  #stuck = false;

  constructor(buffers: number, bufferBytes: number, clock: Clock) {
    this.capacityBytes = buffers * bufferBytes;
    this.maxReservationBytes = Math.min(Math.floor(this.capacityBytes / 2), MAX_PAYLOAD_BYTES);
    this.#bufferBytes = bufferBytes;
    this.#clock = clock;
    this.#shares = new PoolShares(this.capacityBytes, clock);
    const perSlab = Math.max(1, Math.floor(MAX_SLAB_BYTES / bufferBytes));
    for (let left = buffers; left > 0; left -= perSlab) {
      const count = Math.min(left, perSlab);
      // Filling it makes the system commit the memory now, not in the middle of a job.
      const memory = Buffer.allocUnsafeSlow(count * bufferBytes).fill(0);
      this.#slabs.push({ memory, reservations: new Uint32Array(count) });
    }
  }

  get usedBytes(): number {
    return this.#usedBytes;
  }

  /** Someone wants room and has not got it. */
  get starved(): boolean {
    return this.#waiters.size > 0 || this.#stuck;
  }

  /** Room now, unless others are waiting for it who hold no more than this tenant. */
  take(request: ReserveRequest): Reservation | undefined {
    this.#shares.asked(request.tenant);
    const held = this.#shares.held(request.tenant);
    if (!request.replica)
      for (const waiter of this.#waiters)
        if (this.#shares.held(waiter.request.tenant) <= held) return undefined;
    return this.#allocate(request);
  }

  /** Room in turn, or undefined after `timeoutMs`. The tenant that holds least goes first, and each one's requests in order. */
  async wait(request: ReserveRequest, timeoutMs: number): Promise<Reservation | undefined> {
    const ready = this.take(request);
    if (ready || this.#stuck) return ready;
    const { promise, resolve } = deferred<Reservation | undefined>();
    const waiter = { request, grant: resolve };
    this.#waiters.add(waiter);
    const timer = this.#clock.after(timeoutMs, () => {
      if (this.#waiters.delete(waiter)) this.#stuck = true;
      resolve(undefined);
      this.#serveWaiters();
    });
    const reservation = await promise;
    timer.cancel();
    return reservation;
  }

  #serveWaiters(): void {
    if (this.#waiters.size === 0) return;
    const held = ({ request }: Waiter): number => this.#shares.held(request.tenant);
    let blocked = false;
    for (const waiter of [...this.#waiters].sort((a, b) => held(a) - held(b))) {
      const reservation = blocked && !waiter.request.replica ? undefined : this.#allocate(waiter.request);
      if (reservation) {
        this.#waiters.delete(waiter);
        waiter.grant(reservation);
      } else blocked = true;
    }
  }

  #allocate({ sizeBytes, replica, tenant }: ReserveRequest): Reservation | undefined {
    const reserve = (replica ? 0 : REPLICA_RESERVE) + (this.#shares.hasItsShare(tenant) ? FAIR_RESERVE : 0);
    if (this.#usedBytes + sizeBytes > this.capacityBytes * (1 - reserve)) return undefined;
    if (!this.#fitsAtCursor(sizeBytes) && !this.#seek(sizeBytes)) return undefined;
    const { memory, reservations } = this.#slabs[this.#slabIndex]!;
    const start = this.#cursor;
    const first = Math.floor(start / this.#bufferBytes);
    const end = Math.ceil((start + sizeBytes) / this.#bufferBytes);
    for (let buffer = first; buffer < end; buffer++) reservations[buffer]!++;
    this.#cursor += sizeBytes;
    this.#usedBytes += sizeBytes;
    this.#shares.add(tenant, sizeBytes);
    return new Reservation(memory.subarray(start, start + sizeBytes), () => {
      for (let buffer = first; buffer < end; buffer++) reservations[buffer]!--;
      this.#usedBytes -= sizeBytes;
      this.#shares.add(tenant, -sizeBytes);
      this.#stuck = false;
      this.#serveWaiters();
    });
  }

  /** The rest of the buffer under the cursor has never been reserved, so only later buffers need to be free. */
  #fitsAtCursor(sizeBytes: number): boolean {
    const { reservations } = this.#slabs[this.#slabIndex]!;
    const end = Math.ceil((this.#cursor + sizeBytes) / this.#bufferBytes);
    for (let buffer = Math.ceil(this.#cursor / this.#bufferBytes); buffer < end; buffer++) {
      if (reservations[buffer] !== 0) return false;
    }
    return true;
  }

  /** Moves the cursor to the first run of free buffers that is long enough. */
  #seek(sizeBytes: number): boolean {
    const needed = Math.ceil(sizeBytes / this.#bufferBytes);
    for (const [slabIndex, { reservations }] of this.#slabs.entries()) {
      for (let buffer = 0, run = 0; buffer < reservations.length; buffer++) {
        run = reservations[buffer] === 0 ? run + 1 : 0;
        if (run < needed) continue;
        this.#slabIndex = slabIndex;
        this.#cursor = (buffer + 1 - needed) * this.#bufferBytes;
        return true;
      }
    }
    return false;
  }
}
