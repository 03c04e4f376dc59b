import { copyBytes } from '#common/bytes';
import { MAX_PAYLOAD_BYTES, MIB } from '#common/protocol/limits';
import type { Clock } from '#common/runtime/clock';
import { deferred } from '#common/runtime/waiting';
import { PoolShares } from './shares.ts';

const MAX_SLAB_BYTES = 1024 * MIB;
/** Clients' pushes leave this share to forwarded ones, so that two full workers cannot starve each other. */
const REPLICA_RESERVE = 1 / 8;
/** Beside other tenants, one that has its share leaves this much more to them. */
const FAIR_RESERVE = 1 / 4;

/** A reservation is contiguous bytes of the pool, which stay in place until it is released. */
export class Reservation {
  readonly bytes: Buffer;
  readonly tenant: string | undefined;
  readonly #arena: Arena;
  readonly #address: number;
  #kept = false;
  #released = false;

  constructor(arena: Arena, address: number, sizeBytes: number, tenant: string | undefined) {
    this.bytes = arena.view(address, sizeBytes);
    this.tenant = tenant;
    this.#arena = arena;
    this.#address = address;
  }

  /** Gives its address. The bytes then also stay until that is given to `Arena.free`, with no object to stand for them. */
  keep(): number {
    this.#kept = true;
    this.#arena.pin(this.#address, this.bytes.length, 1);
    return this.#address;
  }

  release(): void {
    if (this.#released) throw new Error('a reservation was released twice');
    this.#released = true;
    this.#arena.free(this.#address, this.bytes.length, this.tenant, !this.#kept);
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

  view(address: number, sizeBytes: number): Buffer {
    const start = address % MAX_SLAB_BYTES;
    return this.#slabAt(address).memory.subarray(start, start + sizeBytes);
  }

  copyTo(address: number, sizeBytes: number, target: Uint8Array, at: number): void {
    const start = address % MAX_SLAB_BYTES;
    copyBytes(this.#slabAt(address).memory, start, start + sizeBytes, target, at);
  }

  /** Changes the number of holders of the buffers that these bytes touch. */
  pin(address: number, sizeBytes: number, holders: number): void {
    const { reservations } = this.#slabAt(address);
    const start = address % MAX_SLAB_BYTES;
    const end = Math.ceil((start + sizeBytes) / this.#bufferBytes);
    for (let buffer = Math.floor(start / this.#bufferBytes); buffer < end; buffer++)
      reservations[buffer]! += holders;
  }

  /** One holder lets go. The bytes stop counting as used when their owner does. */
  free(address: number, sizeBytes: number, tenant: string | undefined, isOwner = true): void {
    this.pin(address, sizeBytes, -1);
    if (isOwner) {
      this.#usedBytes -= sizeBytes;
      this.#shares.add(tenant, -sizeBytes);
      this.#stuck = false;
    }
    this.#serveWaiters();
  }

  #slabAt(address: number): Slab {
    return this.#slabs[Math.floor(address / MAX_SLAB_BYTES)]!;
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
    const address = this.#slabIndex * MAX_SLAB_BYTES + this.#cursor;
    this.pin(address, sizeBytes, 1);
    this.#cursor += sizeBytes;
    this.#usedBytes += sizeBytes;
    this.#shares.add(tenant, sizeBytes);
    return new Reservation(this, address, sizeBytes, tenant);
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
