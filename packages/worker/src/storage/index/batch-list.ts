import { Form, wholeBytesAtMost } from '#common/protocol/short-batch';

export interface Row {
  /** The copy and the attempt are given by their numbers. */
  copy: number;
  attempt: number;
  partition: number;
  number: number;
  position: number;
  /** The offset says where the batch is in its source, which gives it its meaning. */
  offset: number;
  sizeBytes: number;
  form: number;
  /** The batch holds part of a record that spans batches. */
  fragment: boolean;
}

/** A loop fills one of these again and again. */
export function newRow(): Row {
  const zeros = { copy: 0, attempt: 0, partition: 0, number: 0, position: 0, offset: 0, sizeBytes: 0 };
  return Object.assign(zeros, { form: Form.whole, fragment: false });
}

const SOURCE = 0;
const COPY = 1;
const ATTEMPT = 2;
const PARTITION = 3;
const NUMBER = 4;
const POSITION = 5;
const OFFSET = 6;
/** Below the size, two bits have the form and the lowest marks a fragment. */
const SIZE = 7;
const COLUMNS = 8;

/** A table of batches, and of the sources that they lie in. It is one typed array, so a batch costs no object. */
export class BatchList<Source = unknown> {
  #length = 0;
  #sources: Source[] = [];
  #cells: Uint32Array;

  constructor(capacity = 2) {
    this.#cells = new Uint32Array(capacity * COLUMNS);
  }

  get length(): number {
    return this.#length;
  }

  source(row: number): Source {
    return this.#sources[this.#cell(row, SOURCE)]!;
  }

  copy(row: number): number {
    return this.#cell(row, COPY);
  }

  attempt(row: number): number {
    return this.#cell(row, ATTEMPT);
  }

  partition(row: number): number {
    return this.#cell(row, PARTITION);
  }

  number(row: number): number {
    return this.#cell(row, NUMBER);
  }

  position(row: number): number {
    return this.#cell(row, POSITION);
  }

  offset(row: number): number {
    return this.#cell(row, OFFSET);
  }

  sizeBytes(row: number): number {
    return this.#cell(row, SIZE) >>> 3;
  }

  form(row: number): number {
    return (this.#cell(row, SIZE) >>> 1) & 3;
  }

  isFragment(row: number): boolean {
    return (this.#cell(row, SIZE) & 1) === 1;
  }

  totalBytes(): number {
    let total = 0;
    for (let row = 0; row < this.#length; row++) total += this.sizeBytes(row);
    return total;
  }

  /** Gives the most that the batches take once each is whole. It is `totalBytes` if all are. */
  wholeBytes(): number {
    let total = 0;
    for (let row = 0; row < this.#length; row++) total += this.#wholeBytesOf(row);
    return total;
  }

  add(source: Source, row: Readonly<Row>): void {
    const at = this.#newRow(source);
    const cells = this.#cells;
    cells[at + COPY] = row.copy;
    cells[at + ATTEMPT] = row.attempt;
    cells[at + PARTITION] = row.partition;
    cells[at + NUMBER] = row.number;
    cells[at + POSITION] = row.position;
    cells[at + OFFSET] = row.offset;
    cells[at + SIZE] = row.sizeBytes * 8 + row.form * 2 + Number(row.fragment);
  }

  addFrom(other: BatchList<Source>, otherRow: number): void {
    this.#copyRow(other, otherRow, this.#newRow(other.source(otherRow)), COPY);
  }

  /** Empties the list, and keeps its memory for the next use. */
  clear(): void {
    this.#length = 0;
    this.#sources = [];
  }

  /** Gives the row numbers from `from` up to `to`, for filtering or sorting before `select`. */
  rows(from = 0, to = this.#length): Uint32Array {
    const rows = new Uint32Array(to - from);
    for (let row = from; row < to; row++) rows[row - from] = row;
    return rows;
  }

  select(rows: ArrayLike<number>): BatchList<Source> {
    const selected = new BatchList<Source>(rows.length);
    selected.#sources = this.#sources;
    for (; selected.#length < rows.length; selected.#length++)
      selected.#copyRow(this, rows[selected.#length]!, selected.#length * COLUMNS, SOURCE);
    return selected;
  }

  /** Gives the rows from `start` on that fit the limits when they are whole. A larger batch goes alone. */
  chunkAt(start: number, maxBytes: number, maxRows = Infinity): BatchList<Source> {
    let end = start;
    for (let sizeBytes = 0; end < this.#length && end - start < maxRows; end++)
      if ((sizeBytes += this.#wholeBytesOf(end)) > maxBytes && end > start) break;
    return this.select(this.rows(start, end));
  }

  *chunks(maxBytes: number): Generator<BatchList<Source>, void> {
    for (let start = 0, chunk; start < this.#length; start += chunk.length)
      yield (chunk = this.chunkAt(start, maxBytes));
  }

  #cell(row: number, column: number): number {
    return this.#cells[row * COLUMNS + column]!;
  }

  #wholeBytesOf(row: number): number {
    return wholeBytesAtMost(this.form(row), this.sizeBytes(row));
  }

  #copyRow(other: BatchList<Source>, otherRow: number, at: number, firstColumn: number): void {
    for (let column = firstColumn; column < COLUMNS; column++)
      this.#cells[at + column] = other.#cell(otherRow, column);
  }

  /** Gives where the row's cells start. */
  #newRow(source: Source): number {
    const at = this.#length++ * COLUMNS;
    if (at === this.#cells.length) {
      const full = this.#cells;
      this.#cells = new Uint32Array(Math.max(32 * COLUMNS, 2 * at));
      this.#cells.set(full);
    }
    const sources = this.#sources;
    if (sources.length === 0 || sources[sources.length - 1] !== source) sources.push(source);
    this.#cells[at + SOURCE] = sources.length - 1;
    return at;
  }
}
