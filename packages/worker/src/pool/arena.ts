import { MAX_PAYLOAD_BYTES, MIB } from '#common/protocol/limits';
import type { Clock } from '#common/runtime/clock';
import { deferred } from '#common/runtime/waiting';

const MAX_SLAB_BYTES = 1024 * MIB;
/** Clients' pushes leave this share to forwarded ones, so that two full workers cannot starve each other. */
const REPLICA_RESERVE = 1 / 8;

/** Contiguous bytes of the pool, returned when their last holder lets go. */
export class Lease {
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
    else if (this.#holders < 0) throw new Error('a lease was released twice');
  }
}

export interface Claim {
  readonly sizeBytes: number;
  /** It may use the reserve. */
  readonly replica: boolean;
}

interface Slab {
  readonly memory: Buffer;
  /** For each buffer, the leases that touch it. */
  readonly leases: Uint32Array;
}

interface Waiter {
  readonly claim: Claim;
  readonly grant: (lease: Lease | undefined) => void;
}

/**
 * One directory's share of the pool: `buffers` fixed buffers, side by side. Leases are cut one after another,
 * so pushes of any partitions share a buffer, and a buffer is reused once no lease touches it.
 */
export class Arena {
  readonly capacityBytes: number;
  /** The largest lease that is sure to fit in time. */
  readonly maxLeaseBytes: number;
  readonly #bufferBytes: number;
  readonly #clock: Clock;
  readonly #slabs: Slab[] = [];
  readonly #waiters = new Set<Waiter>();
  #slabIndex = 0;
  #cursor = 0;
  #usedBytes = 0;
  /** A wait has timed out and nothing has been freed since, so waiting again would only delay others. */
  #stuck = false;

  constructor(buffers: number, bufferBytes: number, clock: Clock) {
    this.capacityBytes = buffers * bufferBytes;
    this.maxLeaseBytes = Math.min(Math.floor(this.capacityBytes / 2), MAX_PAYLOAD_BYTES);
    this.#bufferBytes = bufferBytes;
    this.#clock = clock;
    const perSlab = Math.max(1, Math.floor(MAX_SLAB_BYTES / bufferBytes));
    for (let left = buffers; left > 0; left -= perSlab) {
      const count = Math.min(left, perSlab);
      // Filling it makes the system commit the memory now, not in the middle of a job.
      const memory = Buffer.allocUnsafeSlow(count * bufferBytes).fill(0);
      this.#slabs.push({ memory, leases: new Uint32Array(count) });
    }
  }

  get usedBytes(): number {
    return this.#usedBytes;
  }

  /** Someone wants room and has not got it. */
  get starved(): boolean {
    return this.#waiters.size > 0 || this.#stuck;
  }

  /** Room now, unless others are waiting for it. */
  take(claim: Claim): Lease | undefined {
    return this.#waiters.size > 0 && !claim.replica ? undefined : this.#allocate(claim);
  }

  /** Room in order of arrival, or undefined after `timeoutMs`. */
  async wait(claim: Claim, timeoutMs: number): Promise<Lease | undefined> {
    const ready = this.take(claim);
    if (ready || this.#stuck) return ready;
    const { promise, resolve } = deferred<Lease | undefined>();
    const waiter = { claim, grant: resolve };
    this.#waiters.add(waiter);
    const timer = this.#clock.after(timeoutMs, () => {
      if (this.#waiters.delete(waiter)) this.#stuck = true;
      resolve(undefined);
      this.#serveWaiters();
    });
    const lease = await promise;
    timer.cancel();
    return lease;
  }

  #serveWaiters(): void {
    let blocked = false;
    for (const waiter of this.#waiters) {
      const lease = blocked && !waiter.claim.replica ? undefined : this.#allocate(waiter.claim);
      if (lease) {
        this.#waiters.delete(waiter);
        waiter.grant(lease);
      } else blocked = true;
    }
  }

  #allocate({ sizeBytes, replica }: Claim): Lease | undefined {
    if (this.#usedBytes + sizeBytes > this.capacityBytes * (replica ? 1 : 1 - REPLICA_RESERVE))
      return undefined;
    if (!this.#fitsAtCursor(sizeBytes) && !this.#seek(sizeBytes)) return undefined;
    const { memory, leases } = this.#slabs[this.#slabIndex]!;
    const start = this.#cursor;
    const first = Math.floor(start / this.#bufferBytes);
    const end = Math.ceil((start + sizeBytes) / this.#bufferBytes);
    for (let buffer = first; buffer < end; buffer++) leases[buffer]!++;
    this.#cursor += sizeBytes;
    this.#usedBytes += sizeBytes;
    return new Lease(memory.subarray(start, start + sizeBytes), () => {
      for (let buffer = first; buffer < end; buffer++) leases[buffer]!--;
      this.#usedBytes -= sizeBytes;
      this.#stuck = false;
      this.#serveWaiters();
    });
  }

  /** The rest of the buffer under the cursor has never been leased, so only later buffers need to be free. */
  #fitsAtCursor(sizeBytes: number): boolean {
    const { leases } = this.#slabs[this.#slabIndex]!;
    const end = Math.ceil((this.#cursor + sizeBytes) / this.#bufferBytes);
    for (let buffer = Math.ceil(this.#cursor / this.#bufferBytes); buffer < end; buffer++) {
      if (leases[buffer] !== 0) return false;
    }
    return true;
  }

  /** Moves the cursor to the first run of free buffers that is long enough. */
  #seek(sizeBytes: number): boolean {
    const needed = Math.ceil(sizeBytes / this.#bufferBytes);
    for (const [slabIndex, { leases }] of this.#slabs.entries()) {
      for (let buffer = 0, run = 0; buffer < leases.length; buffer++) {
        run = leases[buffer] === 0 ? run + 1 : 0;
        if (run < needed) continue;
        this.#slabIndex = slabIndex;
        this.#cursor = (buffer + 1 - needed) * this.#bufferBytes;
        return true;
      }
    }
    return false;
  }
}
