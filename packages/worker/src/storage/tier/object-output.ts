import { messageOf, ShoalError } from '#common/errors';
import { MIB, SMALL_OBJECT_BYTES } from '#common/protocol/limits';
import { request } from '#common/remote/calls';
import type { ObjectStore, Upload } from '#common/remote/object-store';
import type { Clock } from '#common/runtime/clock';
import { ignore } from '#common/runtime/waiting';

/** An object that fits in this is one request. */
const MEMORY_BYTES = 64 * MIB;
/** A small object fits in this, with its index. */
const FIRST_BUFFER_BYTES = 2 * SMALL_OBJECT_BYTES;
/** S3 takes 10,000 parts. */
const MAX_PARTS = 10_000;
/** From this many parts on, the two requests around them leave a GiB under 100. */
const LEAST_QUARTER_PARTS = 10;
const REQUEST_MS = 300_000;
const ABORT_MS = 10_000;

export interface OutputParts {
  readonly store: ObjectStore;
  readonly clock: Clock;
  /** The object will be at least about this large. */
  readonly expectedBytes: number;
  readonly memoryBytes?: number;
}

/** The memory outlasts an upload until it is collected, so that a run of uploads allocates it once. */
let spare: WeakRef<Buffer> | undefined;

/** Writes one object from start to end. One part is filled while those before it are on their way. */
export class ObjectOutput {
  readonly #parts: OutputParts;
  readonly #key: string;
  readonly #signal: AbortSignal;
  readonly #memoryBytes: number;
  /** The memory holds this many parts. More keep the store busier, and fewer take fewer requests. */
  readonly #slots: number;
  readonly #partBytes: number;
  readonly #sending: Promise<void>[] = [];
  #buffer: Buffer;
  #upload: Upload | undefined;
  #position = 0;

  constructor(parts: OutputParts, key: string, signal: AbortSignal) {
    this.#parts = parts;
    this.#key = key;
    this.#signal = signal;
    this.#memoryBytes = parts.memoryBytes ?? MEMORY_BYTES;
    const quarters = (4 * parts.expectedBytes) / this.#memoryBytes;
    this.#slots = quarters >= LEAST_QUARTER_PARTS && quarters < MAX_PARTS / 2 ? 4 : 2;
    this.#partBytes = this.#memoryBytes / this.#slots;
    this.#buffer = Buffer.allocUnsafeSlow(Math.min(FIRST_BUFFER_BYTES, this.#memoryBytes));
  }

  get position(): number {
    return this.#position;
  }

  async write(bytes: Uint8Array): Promise<void> {
    if (this.#position + bytes.length > this.#buffer.length) this.#grow();
    for (let from = 0; from < bytes.length;) {
      const [part, filled] = [Math.floor(this.#position / this.#partBytes), this.#position % this.#partBytes];
      if (
        filled === 0 &&
        part > 0 &&
        (part >= this.#slots || this.#parts.expectedBytes > this.#memoryBytes)
      ) {
        await this.#sendFilled();
        await this.#sending[part - this.#slots];
      }
      const piece = bytes.subarray(from, from + this.#partBytes - filled);
      this.#buffer.set(piece, this.#position % this.#memoryBytes);
      this.#position += piece.length;
      from += piece.length;
    }
  }

  async finish(): Promise<void> {
    if (this.#upload) {
      await this.#sendFilled();
      await Promise.all(this.#sending);
      await this.#request((signal) => this.#upload!.complete(signal));
    } else {
      const bytes = this.#buffer.subarray(0, this.#position);
      await this.#request((signal) => this.#parts.store.put(this.#key, bytes, signal));
    }
    if (this.#buffer.length === this.#memoryBytes) spare = new WeakRef(this.#buffer);
  }

  /** This is a courtesy, since the master sweeps what is left. */
  abandon(): void {
    const upload = this.#upload;
    if (!upload) return;
    Promise.allSettled(this.#sending)
      .then(() =>
        request(this.#parts.clock, ABORT_MS, new AbortController().signal, upload.abort.bind(upload)),
      )
      .catch(ignore);
  }

  #grow(): void {
    if (this.#buffer.length === this.#memoryBytes) return;
    const [small, kept] = [this.#buffer, spare?.deref()];
    spare = undefined;
    this.#buffer = kept?.length === this.#memoryBytes ? kept : Buffer.allocUnsafeSlow(this.#memoryBytes);
    small.copy(this.#buffer, 0, 0, this.#position);
  }

  async #sendFilled(): Promise<void> {
    const { store } = this.#parts;
    const upload = (this.#upload ??= await this.#request((signal) => store.beginUpload(this.#key, signal)));
    for (let part = this.#sending.length; part * this.#partBytes < this.#position; part++) {
      const start = (part % this.#slots) * this.#partBytes;
      const end = start + Math.min(this.#partBytes, this.#position - part * this.#partBytes);
      const sending = this.#request((signal) => upload.send(part, this.#buffer.subarray(start, end), signal));
      // It is thrown when its memory is next needed, or at the end.
      sending.catch(ignore);
      this.#sending.push(sending);
    }
  }

  /** The code tells the master that it is the store which failed, and not a copy. */
  #request<T>(send: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return request(this.#parts.clock, REQUEST_MS, this.#signal, send).catch((error: unknown) => {
      throw new ShoalError('NO_CAPACITY', messageOf(error));
    });
  }
}
