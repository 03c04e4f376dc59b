import { writeSync } from 'node:fs';
import { NEWLINE } from '../files/line-reader.ts';

const BUFFER_BYTES = 2 ** 20;

/** Writes lines into a file from an offset. It blocks, since its task has nothing else to do. */
export class LineWriter {
  readonly #fd: number;
  readonly #buffer = new Uint8Array(BUFFER_BYTES);
  #filled = 0;
  #position: number;

  constructor(fd: number, position: number) {
    this.#fd = fd;
    this.#position = position;
  }

  /** Each key is a line without its newline. */
  addKeys(entries: Iterable<readonly [Uint8Array, unknown]>): void {
    for (const entry of entries) this.#add(entry[0]);
  }

  #add(line: Uint8Array): void {
    const buffer = this.#buffer;
    const { length } = line;
    if (this.#filled + length >= BUFFER_BYTES) this.flush();
    if (length < BUFFER_BYTES) {
      buffer.set(line, this.#filled);
      this.#filled += length;
    } else this.#write(line, length);
    buffer[this.#filled++] = NEWLINE;
  }

  /** Returns the offset after the last line. */
  flush(): number {
    this.#write(this.#buffer, this.#filled);
    this.#filled = 0;
    return this.#position;
  }

  #write(bytes: Uint8Array, end: number): void {
    for (let from = 0; from < end;) {
      const written = writeSync(this.#fd, bytes, from, end - from, this.#position);
      from += written;
      this.#position += written;
    }
  }
}
