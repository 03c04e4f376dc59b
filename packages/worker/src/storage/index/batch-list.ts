import type { Stream } from '../copies/copy.ts';

/** Batches lie in a source: a block on a medium, or a section in the pool. */
export interface Source {
  readonly streams: readonly Stream[];
}

export interface Row {
  readonly partition: number;
  /** This is an index into the source's streams. */
  readonly stream: number;
  readonly number: number;
  readonly position: number;
  /** The offset counts from the start of the source's data. */
  readonly offset: number;
  readonly sizeBytes: number;
  /** The batch holds part of a record that spans batches. */
  readonly fragment: boolean;
}

const PARTITION = 0;
const STREAM = 1;
const NUMBER = 2;
const POSITION = 3;
const OFFSET = 4;
/** The size is doubled, and its lowest bit marks a fragment. */
const SIZE = 5;
const COLUMNS = 6;

/** A table of batches and their extents. Its columns share one typed array, so a batch costs no object. */
export class BatchList<S extends Source = Source> {
  readonly #sources: S[] = [];
  #capacity: number;
  #cells: Uint32Array;

  constructor(capacity = 2) {
    this.#capacity = capacity;
    this.#cells = new Uint32Array(capacity * COLUMNS);
  }

  get length(): number {
    return this.#sources.length;
  }

  source(row: number): S {
    return this.#sources[row]!;
  }

  stream(row: number): Stream {
    return this.#sources[row]!.streams[this.#cell(STREAM, row)]!;
  }

  partition(row: number): number {
    return this.#cell(PARTITION, row);
  }

  number(row: number): number {
    return this.#cell(NUMBER, row);
  }

  position(row: number): number {
    return this.#cell(POSITION, row);
  }

  offset(row: number): number {
    return this.#cell(OFFSET, row);
  }

  sizeBytes(row: number): number {
    return this.#cell(SIZE, row) >>> 1;
  }

  isFragment(row: number): boolean {
    return (this.#cell(SIZE, row) & 1) === 1;
  }

  totalBytes(): number {
    let total = 0;
    for (let row = 0; row < this.length; row++) total += this.sizeBytes(row);
    return total;
  }

  add(source: S, { partition, stream, number, position, offset, sizeBytes, fragment }: Row): void {
    const row = this.#newRow(source);
    const cells = this.#cells;
    const stride = this.#capacity;
    cells[PARTITION * stride + row] = partition;
    cells[STREAM * stride + row] = stream;
    cells[NUMBER * stride + row] = number;
    cells[POSITION * stride + row] = position;
    cells[OFFSET * stride + row] = offset;
    cells[SIZE * stride + row] = sizeBytes * 2 + Number(fragment);
  }

  addFrom(other: BatchList<S>, otherRow: number): void {
    const row = this.#newRow(other.source(otherRow));
    for (let column = 0; column < COLUMNS; column++)
      this.#cells[column * this.#capacity + row] = other.#cell(column, otherRow);
  }

  /** Gives the row numbers from `from` up to `to`, for filtering or sorting before `select`. */
  rows(from = 0, to = this.length): number[] {
    const rows: number[] = [];
    for (let row = from; row < to; row++) rows.push(row);
    return rows;
  }

  select(rows: readonly number[]): BatchList<S> {
    const selected = new BatchList<S>(rows.length);
    for (const row of rows) selected.addFrom(this, row);
    return selected;
  }

  /** Gives the rows from `start` on that fit the limits. A larger batch goes alone. */
  chunkAt(start: number, maxBytes: number, maxRows = Infinity): BatchList<S> {
    let end = start;
    for (let sizeBytes = 0; end < this.length && end - start < maxRows; end++)
      if ((sizeBytes += this.sizeBytes(end)) > maxBytes && end > start) break;
    return this.select(this.rows(start, end));
  }

  *chunks(maxBytes: number): Generator<BatchList<S>, void> {
    for (let start = 0, chunk; start < this.length; start += chunk.length)
      yield (chunk = this.chunkAt(start, maxBytes));
  }

  #cell(column: number, row: number): number {
    return this.#cells[column * this.#capacity + row]!;
  }

  #newRow(source: S): number {
    const row = this.#sources.push(source) - 1;
    if (row < this.#capacity) return row;
    const old = this.#cells;
    this.#capacity = Math.max(32, 2 * row);
    this.#cells = new Uint32Array(this.#capacity * COLUMNS);
    for (let column = 0; column < COLUMNS; column++)
      this.#cells.set(old.subarray(column * row, (column + 1) * row), column * this.#capacity);
    return row;
  }
}
