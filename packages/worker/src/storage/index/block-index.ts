import { crc32 } from '@node-rs/crc32';
import { LRUCache } from 'lru-cache';
import { firstIndex, getOrAdd } from '#common/collections';
import type { IndexPage, Interval } from '#common/protocol/messages';
import type { Copy, Stream } from '../copies/copy.ts';
import type { Medium } from '../medium/medium.ts';
import { BatchList, type Source } from './batch-list.ts';
import { decodePage, INDEX_ENTRY_BYTES, PAGE_BYTES } from './block-format.ts';

/** An error with this code means that stored bytes have failed their checksum. */
export const BAD_CHECKSUM = 'ECHECKSUM';
const CACHED_ROW_BYTES = 32;
const CACHED_PAGE_BYTES = 400;

/** A block is one flush, as it lies in a segment. */
export interface Block extends Source {
  readonly medium: Pick<Medium, 'read'>;
  readonly path: string;
  readonly position: number;
  readonly indexPosition: number;
  readonly dataPosition: number;
  readonly pages: readonly IndexPage[];
}

export type Page = BatchList<Block>;
export type PageCache = LRUCache<string, Page>;

/** A store's shuffles share one cache of index pages. */
export function newPageCache(budgetBytes: number): PageCache {
  return new LRUCache({
    maxSize: budgetBytes,
    sizeCalculation: ({ length }) => length * CACHED_ROW_BYTES + CACHED_PAGE_BYTES,
  });
}

/** Gives the numbers of a block's pages that may list batches of these partitions. */
export function pagesFor({ pages }: Block, { from, to }: Interval): number[] {
  const numbers = [];
  let page = firstIndex(pages.length, (index) => pages[index]!.lastPartition >= from);
  while (page < pages.length && pages[page]!.firstPartition < to) numbers.push(page++);
  return numbers;
}

/** Gives the rows of a page that belong to one copy and lie in these partitions. */
export function rowsIn(page: Page, copy: Copy, { from, to }: Interval): number[] {
  const rows = [];
  let row = firstIndex(page.length, (at) => page.partition(at) >= from);
  for (; row < page.length && page.partition(row) < to; row++) {
    const stream = page.stream(row);
    if (stream.copy === copy && !stream.discarded) rows.push(row);
  }
  return rows;
}

let lastBlockId = 0;

/** Knows where each flushed batch of one shuffle is, which of them are damaged, and which nobody can read. */
export class BlockIndex {
  readonly #cache: PageCache;
  readonly #blocks = new Map<Block, { readonly id: number; freed: ReadonlySet<Stream> | undefined }>();
  readonly #byCopy = new Map<Copy, Block[]>();
  /** Each copy's set names the pages and batches that its last scrub could not read back. */
  readonly #damage = new WeakMap<Copy, ReadonlySet<string>>();
  /** These blocks may have space to give back. */
  readonly #wasteful = new Set<Block>();

  constructor(cache: PageCache) {
    this.#cache = cache;
  }

  /** A block that was just written brings its `index`, and a recovered one the streams that were `freed`. */
  add(block: Block, { index, freed }: { index?: Buffer; freed?: ReadonlySet<Stream> }): void {
    this.#blocks.set(block, { id: ++lastBlockId, freed });
    for (const copy of new Set(block.streams.map((stream) => stream.copy)))
      if (!copy.dropped) getOrAdd(this.#byCopy, copy, () => []).push(block);
    if (!index) return;
    if (this.#deadStreams(block).length > 0) this.#wasteful.add(block);
    for (const number of block.pages.keys()) {
      const page = index.subarray(number * PAGE_BYTES, (number + 1) * PAGE_BYTES);
      this.#cache.set(this.pageName(block, number), decodePage(block, page));
    }
  }

  blocksOf(copy: Copy): Block[] {
    return [...(this.#byCopy.get(copy) ?? [])];
  }

  /** The copy has discarded an attempt, or has been dropped. */
  shrank(copy: Copy): void {
    for (const block of this.blocksOf(copy)) this.#wasteful.add(block);
    if (copy.dropped) this.#byCopy.delete(copy);
  }

  /** Gives the streams that nobody can read and whose space has not been given back, by block. */
  waste(): Map<Block, Stream[]> {
    const waste = new Map<Block, Stream[]>();
    for (const block of this.#wasteful) {
      const dead = this.#deadStreams(block);
      if (dead.length > 0) waste.set(block, dead);
      else this.#wasteful.delete(block);
    }
    return waste;
  }

  markFreed(block: Block, streams: readonly Stream[]): void {
    const known = this.#blocks.get(block)!;
    known.freed = new Set([...(known.freed ?? []), ...streams]);
  }

  /** Empties the cache of this shuffle's pages. */
  evict(): void {
    for (const block of this.#blocks.keys())
      for (const number of block.pages.keys()) this.#cache.delete(this.pageName(block, number));
  }

  pageName(block: Block, page: number): string {
    return `${this.#blocks.get(block)!.id}p${page}`;
  }

  batchName(block: Block, offset: number): string {
    return `${this.#blocks.get(block)!.id}b${offset}`;
  }

  setDamage(copy: Copy, names: ReadonlySet<string>): void {
    if (names.size > 0) this.#damage.set(copy, names);
    else this.#damage.delete(copy);
  }

  isDamaged(copy: Copy, name: string): boolean {
    return this.#damage.get(copy)?.has(name) ?? false;
  }

  /** Visits a copy's batches in these partitions, in the order of storage, but for those known to be damaged. */
  async scan(
    copy: Copy,
    span: Interval,
    visit: (page: Page, row: number) => void,
    done?: () => boolean,
  ): Promise<void> {
    const damage = this.#damage.get(copy);
    for (const block of this.blocksOf(copy)) {
      for (const number of pagesFor(block, span)) {
        if (done?.()) return;
        const name = this.pageName(block, number);
        if (damage?.has(name)) continue;
        const page = this.#cache.get(name) ?? (await this.load(block, number));
        for (const row of rowsIn(page, copy, span))
          if (!damage?.has(this.batchName(block, page.offset(row)))) visit(page, row);
      }
    }
  }

  /** Gives every batch of a block, of whatever copy. */
  async batchesOf(block: Block): Promise<Page> {
    const batches = new BatchList<Block>();
    for (const number of block.pages.keys()) {
      const page = this.#cache.get(this.pageName(block, number)) ?? (await this.load(block, number));
      for (const row of page.rows()) batches.addFrom(page, row);
    }
    return batches;
  }

  /** Reads a page from the medium, even if it is cached. */
  async load(block: Block, number: number): Promise<Page> {
    const { entries, crc } = block.pages[number]!;
    const bytes = Buffer.allocUnsafeSlow(entries * INDEX_ENTRY_BYTES);
    const position = block.indexPosition + number * PAGE_BYTES;
    await block.medium.read(block.path, [{ position, targets: [bytes] }]);
    if (crc32(bytes) !== crc) {
      const error = new Error(`the index at byte ${position} of ${block.path} is damaged`);
      throw Object.assign(error, { code: BAD_CHECKSUM });
    }
    const page = decodePage(block, bytes);
    this.#cache.set(this.pageName(block, number), page);
    return page;
  }

  #deadStreams(block: Block): Stream[] {
    const { freed } = this.#blocks.get(block)!;
    return block.streams.filter((stream) => (stream.discarded || stream.copy.dropped) && !freed?.has(stream));
  }
}
