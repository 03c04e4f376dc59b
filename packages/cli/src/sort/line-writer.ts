import { writeSync } from 'node:fs';
import { NEWLINE } from './line-reader.ts';

const BUFFER_BYTES = 2 ** 20;
// Below this, a loop is faster than making the view that `set` needs.
const SHORT_LINE_BYTES = 32;

export interface LineSink {
  /** Takes `bytes[start, end)`, a line without its newline. */
  add(bytes: Uint8Array, start: number, end: number): void;
}

/** Writes lines into a file from an offset. It blocks, as its task process has nothing else to do. */
export class LineWriter implements LineSink {
  readonly #fd: number;
  readonly #buffer = new Uint8Array(BUFFER_BYTES);
  #filled = 0;
  #position: number;

  constructor(fd: number, position: number) {
    this.#fd = fd;
    this.#position = position;
  }

  add(bytes: Uint8Array, start: number, end: number): void {
    const buffer = this.#buffer;
    const length = end - start;
    if (this.#filled + length >= BUFFER_BYTES) this.flush();
    if (length < SHORT_LINE_BYTES) {
      for (let from = start, to = this.#filled; from < end; from++, to++) buffer[to] = bytes[from] as number;
      this.#filled += length;
    } else if (length < BUFFER_BYTES) {
      buffer.set(new Uint8Array(bytes.buffer, bytes.byteOffset + start, length), this.#filled);
      this.#filled += length;
    } else {
      this.#write(bytes, start, end);
    }
    buffer[this.#filled++] = NEWLINE;
  }

  /** Returns the offset after the last line. */
  flush(): number {
    this.#write(this.#buffer, 0, this.#filled);
    this.#filled = 0;
    return this.#position;
  }

  #write(bytes: Uint8Array, start: number, end: number): void {
    for (let from = start; from < end;) {
      const written = writeSync(this.#fd, bytes, from, end - from, this.#position);
      from += written;
      this.#position += written;
    }
  }
}
