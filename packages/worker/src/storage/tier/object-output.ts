import { messageOf, ShoalError } from '#common/errors';
import { MIB, SMALL_OBJECT_BYTES } from '#common/protocol/limits';
import type { ObjectStore, Upload } from '#common/remote/object-store';
import { request } from '#common/remote/calls';
import type { Clock } from '#common/runtime/clock';
import { ignore } from '#common/runtime/waiting';

/**
 * An object of up to two parts is one request. One a little larger takes five, which is still under 100 for a GiB.
 * S3 takes 10,000 parts, and so objects of 312 GiB.
 */
export const PART_BYTES = 32 * MIB;
/** A small object fits in this, with its index. */
const FIRST_BUFFER_BYTES = 2 * SMALL_OBJECT_BYTES;
const REQUEST_MS = 300_000;
const ABORT_MS = 10_000;

export interface OutputParts {
  readonly store: ObjectStore;
  readonly clock: Clock;
  readonly partBytes: number;
}

/** Memory for two parts outlasts an upload until it is collected, so that a run of uploads allocates it once. */
let spare: WeakRef<Buffer> | undefined;

/** Writes one object from start to end. One part is filled while the one before is on its way. */
export class ObjectOutput {
  readonly #parts: OutputParts;
  readonly #key: string;
  readonly #signal: AbortSignal;
  readonly #sending: Promise<void>[] = [];
  #buffer: Buffer;
  #upload: Upload | undefined;
  #position = 0;

  constructor(parts: OutputParts, key: string, signal: AbortSignal) {
    this.#parts = parts;
    this.#key = key;
    this.#signal = signal;
    this.#buffer = Buffer.allocUnsafeSlow(Math.min(FIRST_BUFFER_BYTES, 2 * parts.partBytes));
  }

  get position(): number {
    return this.#position;
  }

  async write(bytes: Uint8Array): Promise<void> {
    const { partBytes } = this.#parts;
    if (this.#position + bytes.length > this.#buffer.length) this.#grow();
    for (let from = 0; from < bytes.length;) {
      const [part, filled] = [Math.floor(this.#position / partBytes), this.#position % partBytes];
      if (part >= 2 && filled === 0) {
        await this.#sendFilled();
        await this.#sending[part - 2];
      }
      const piece = bytes.subarray(from, from + partBytes - filled);
      this.#buffer.set(piece, this.#position % (2 * partBytes));
      this.#position += piece.length;
      from += piece.length;
    }
  }

  async finish(): Promise<void> {
    const { store, partBytes } = this.#parts;
    if (this.#upload) {
      await this.#sendFilled();
      await Promise.all(this.#sending);
      await this.#request((signal) => this.#upload!.complete(signal));
    } else
      await this.#request((signal) => store.put(this.#key, this.#buffer.subarray(0, this.#position), signal));
    if (this.#buffer.length === 2 * partBytes) spare = new WeakRef(this.#buffer);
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
    const sizeBytes = 2 * this.#parts.partBytes;
    if (this.#buffer.length === sizeBytes) return;
    const [small, kept] = [this.#buffer, spare?.deref()];
    spare = undefined;
    this.#buffer = kept?.length === sizeBytes ? kept : Buffer.allocUnsafeSlow(sizeBytes);
    small.copy(this.#buffer, 0, 0, this.#position);
  }

  async #sendFilled(): Promise<void> {
    const { store, partBytes } = this.#parts;
    const upload = (this.#upload ??= await this.#request((signal) => store.beginUpload(this.#key, signal)));
    for (let part = this.#sending.length; part * partBytes < this.#position; part++) {
      const start = (part % 2) * partBytes;
      const bytes = this.#buffer.subarray(
        start,
        start + Math.min(partBytes, this.#position - part * partBytes),
      );
      const sending = this.#request((signal) => upload.send(part, bytes, signal));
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
