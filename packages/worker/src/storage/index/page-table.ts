import { firstIndex } from '#common/collections';
import type { IndexPage, Interval } from '#common/protocol/messages';
import type { FewAttempts } from './selection.ts';

const FIELDS = [
  'firstPartition',
  'lastPartition',
  'lowestMap',
  'highestMap',
  'entries',
  'crc',
  'sizeBytes',
  'dataOffset',
] as const;
const WIDTH = FIELDS.length + 1;

/** Keeps what a block's summary says of its index pages, in one typed array. */
export class PageTable {
  readonly length: number;
  readonly #cells: Uint32Array;

  constructor(pages: readonly IndexPage[]) {
    this.length = pages.length;
    this.#cells = new Uint32Array(pages.length * WIDTH);
    let offset = 0;
    for (const [number, page] of pages.entries()) {
      this.#cells.set([...FIELDS.map((field) => page[field]), offset], number * WIDTH);
      offset += page.sizeBytes;
    }
  }

  /** The offset counts from the start of the block's index. */
  at(number: number): Pick<IndexPage, 'entries' | 'crc' | 'sizeBytes' | 'dataOffset'> & { offset: number } {
    const cell = (column: number): number => this.#cell(number, column);
    return { entries: cell(4), crc: cell(5), sizeBytes: cell(6), dataOffset: cell(7), offset: cell(8) };
  }

  /** Gives the numbers of the pages that may list batches of these partitions and attempts. */
  within({ from, to }: Interval, few?: FewAttempts): number[] {
    const numbers = [];
    let page = firstIndex(this.length, (number) => this.#cell(number, 1) >= from);
    for (; page < this.length && this.#cell(page, 0) < to; page++)
      if (!few || few.hasMapWithin(this.#cell(page, 2), this.#cell(page, 3))) numbers.push(page);
    return numbers;
  }

  #cell(number: number, column: number): number {
    return this.#cells[number * WIDTH + column]!;
  }
}
