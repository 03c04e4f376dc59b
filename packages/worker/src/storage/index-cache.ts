import { crc32 } from '@node-rs/crc32';
import { LRUCache } from 'lru-cache';
import { firstIndex } from '#common/collections';
import type { Interval } from '#common/protocol/messages';
import { entryAt, INDEX_ENTRY_BYTES, PAGE_BYTES, partitionAt, streamAt } from './block-format.ts';
import type { Block, Copy, Entry } from './copy.ts';
import type { StoreIo } from './store-io.ts';

/** The heap that a cached page costs beyond its bytes. */
const PAGE_OVERHEAD_BYTES = 300;
/** The code of the error for stored bytes that fail their checksum. */
export const BAD_CHECKSUM = 'ECHECKSUM';

export function pageName(block: Block, page: number): string {
  return `${block.cacheKey}p${page}`;
}

export function batchName({ block, offset }: NonNullable<Entry['flushed']>): string {
  return `${block.cacheKey}b${offset}`;
}

/** The numbers of the pages of a block that may list batches of these partitions. */
export function pagesFor({ pages }: Block, { from, to }: Interval): number[] {
  const numbers = [];
  let page = firstIndex(pages.length, (index) => pages[index]!.lastPartition >= from);
  while (page < pages.length && pages[page]!.firstPartition < to) numbers.push(page++);
  return numbers;
}

/** The batches of one copy, in these partitions, that a page lists. */
export function entriesIn(page: Buffer, block: Block, copy: Copy, { from, to }: Interval): Entry[] {
  const slots = page.length / INDEX_ENTRY_BYTES;
  const entries = [];
  for (let slot = firstIndex(slots, (at) => partitionAt(page, at) >= from); slot < slots; slot++) {
    if (partitionAt(page, slot) >= to) break;
    const stream = streamAt(block, page, slot);
    if (stream?.copy === copy && !stream.discarded) entries.push(entryAt(block, page, slot, stream));
  }
  return entries;
}

/** Keeps the recently used pages of one store's block indexes, within a budget. */
export class IndexCache {
  readonly #io: StoreIo;
  readonly #pages: LRUCache<string, Buffer>;

  constructor(io: StoreIo, budgetBytes: number) {
    this.#io = io;
    this.#pages = new LRUCache({
      maxSize: budgetBytes,
      sizeCalculation: (page) => page.length + PAGE_OVERHEAD_BYTES,
    });
  }

  remember(block: Block, index: Buffer): void {
    for (const number of block.pages.keys()) {
      const source = index.subarray(number * PAGE_BYTES, (number + 1) * PAGE_BYTES);
      // A view would keep the whole index alive.
      const page = Buffer.allocUnsafeSlow(source.length);
      page.set(source);
      this.#pages.set(pageName(block, number), page);
    }
  }

  forget(block: Block): void {
    for (const number of block.pages.keys()) this.#pages.delete(pageName(block, number));
  }

  cached(block: Block, number: number): Buffer | undefined {
    return this.#pages.get(pageName(block, number));
  }

  /** Reads a page from the disk. */
  async load(block: Block, number: number): Promise<Buffer> {
    const { entries, crc } = block.pages[number]!;
    const page = Buffer.allocUnsafeSlow(entries * INDEX_ENTRY_BYTES);
    const position = block.indexPosition + number * PAGE_BYTES;
    await this.#io.read(block.path, [{ position, targets: [page] }]);
    if (crc32(page) !== crc) {
      throw Object.assign(new Error(`the index at byte ${position} of ${block.path} is damaged`), {
        code: BAD_CHECKSUM,
      });
    }
    this.#pages.set(pageName(block, number), page);
    return page;
  }
}
