import { crc32 } from '@node-rs/crc32';
import { LRUCache } from 'lru-cache';
import { firstIndex, getOrAdd } from '#common/collections';
import type { Interval } from '#common/protocol/messages';
import type { Copies, Copy } from '../copies/copy.ts';
import { type Medium, readSoonest } from '../medium/medium.ts';
import { BatchList } from './batch-list.ts';
import type { Damage } from './damage.ts';
import { type BlockStreams, decodePage } from './page-format.ts';
import type { PageTable } from './page-table.ts';
import type { FewAttempts } from './selection.ts';

/** An error with this code means that stored bytes have failed their checksum. */
export const BAD_CHECKSUM = 'ECHECKSUM';
/** A cached page counts for this much beside its bytes, which keeps the number of its objects on the heap low. */
const CACHED_PAGE_BYTES = 4096;

/** A block is one flush, as it lies in a segment, or a run of one copy's batches in an object. */
export interface Block {
  readonly format: number;
  readonly medium: Pick<Medium, 'read' | 'cached'>;
  readonly path: string;
  readonly position: number;
  readonly indexPosition: number;
  readonly dataPosition: number;
  readonly pages: PageTable;
  readonly streams: BlockStreams;
  /** A block of an older format keeps its prefix and summary, since they could not be made again. */
  readonly head?: Buffer | undefined;
}

export type Page = BatchList<Block>;
export type PageCache = LRUCache<string, Buffer>;

/** A store's shuffles share one cache of index pages. */
export function newPageCache(budgetBytes: number): PageCache {
  return new LRUCache({ maxSize: budgetBytes, sizeCalculation: ({ length }) => length + CACHED_PAGE_BYTES });
}

interface BlockState {
  readonly id: number;
  /** The numbers of its attempts lie between these. */
  readonly lowestAttempt: number;
  readonly highestAttempt: number;
  /** A stream whose space has been given back has a 1 here. */
  freed: Uint8Array | undefined;
}

let lastBlockId = 0;
/** Each page is decoded into this, and is used before the next. */
const scratch = new BatchList<Block>();

/** Knows where each flushed batch of one shuffle is, which of them are damaged, and which nobody can read. */
export class BlockIndex {
  readonly #cache: PageCache;
  readonly #copies: Copies;
  readonly #blocks = new Set<Block>();
  /** A read may go on after its block has been forgotten. */
  readonly #states = new WeakMap<Block, BlockState>();
  readonly #byCopy = new Map<Copy, Block[]>();
  /** Each copy has here the pages and batches that its last scrub could not read back. */
  readonly #damage = new WeakMap<Copy, Damage>();
  /** These blocks may have space to give back. */
  readonly #wasteful = new Set<Block>();

  constructor(cache: PageCache, copies: Copies) {
    this.#cache = cache;
    this.#copies = copies;
  }

  get hasWaste(): boolean {
    return this.#wasteful.size > 0;
  }

  add(block: Block, freed: readonly number[] = []): void {
    const { attempts, copies } = block.streams;
    this.#blocks.add(block);
    this.#states.set(block, {
      id: ++lastBlockId,
      lowestAttempt: attempts.reduce((a, b) => Math.min(a, b), Infinity),
      highestAttempt: attempts.reduce((a, b) => Math.max(a, b), 0),
      freed: undefined,
    });
    if (freed.length > 0) this.markFreed(block, freed);
    for (const number of new Set(copies)) {
      const copy = this.#copies.at(number);
      if (!copy.dropped) getOrAdd(this.#byCopy, copy, () => []).push(block);
    }
    if (this.#deadStreams(block).length > 0) this.#wasteful.add(block);
  }

  blocksOf(copy: Copy, few?: FewAttempts): Block[] {
    return (this.#byCopy.get(copy) ?? []).filter((block) => {
      const { lowestAttempt, highestAttempt } = this.#states.get(block)!;
      return !few || few.hasAttemptWithin(lowestAttempt, highestAttempt);
    });
  }

  /** The copy has discarded this attempt, or with none has been dropped. */
  shrank(copy: Copy, attempt?: FewAttempts): void {
    for (const block of this.blocksOf(copy, attempt)) this.#wasteful.add(block);
    if (copy.dropped) this.#byCopy.delete(copy);
  }

  /** Gives, by block, the numbers of the streams that nobody can read and whose space has not been given back. */
  waste(): Map<Block, number[]> {
    const waste = new Map<Block, number[]>();
    for (const block of this.#wasteful) {
      const dead = this.#deadStreams(block);
      if (dead.length > 0) waste.set(block, dead);
      else this.#wasteful.delete(block);
    }
    return waste;
  }

  markFreed(block: Block, streams: readonly number[]): void {
    const freed = (this.#states.get(block)!.freed ??= new Uint8Array(block.streams.attempts.length));
    for (const stream of streams) freed[stream] = 1;
  }

  /** Gives the segments in which some copy still has a block. */
  pathsInUse(): Set<string> {
    const paths = new Set<string>();
    for (const blocks of this.#byCopy.values()) for (const { path } of blocks) paths.add(path);
    return paths;
  }

  /** Forgets the blocks of a segment that is not in use, or of all. It gives them. */
  forget(path?: string): Block[] {
    const gone = [...this.#blocks].filter((block) => path === undefined || block.path === path);
    for (const block of gone) {
      for (let number = 0; number < block.pages.length; number++)
        this.#cache.delete(this.#nameOf(block, number));
      this.#blocks.delete(block);
      this.#wasteful.delete(block);
    }
    return gone;
  }

  damageOf(copy: Copy): Damage | undefined {
    return this.#damage.get(copy);
  }

  setDamage(copy: Copy, damage: Damage): void {
    if (damage.empty) this.#damage.delete(copy);
    else this.#damage.set(copy, damage);
  }

  /** Visits a copy's batches in these partitions, in the order of storage, but for those known to be damaged. */
  async scan(
    copy: Copy,
    span: Interval,
    visit: (page: Page, row: number) => void,
    { few, done }: { few?: FewAttempts | undefined; done?: () => boolean } = {},
  ): Promise<void> {
    const damage = this.#damage.get(copy);
    for (const block of this.blocksOf(copy, few)) {
      for (const number of block.pages.within(span, few)) {
        if (done?.()) return;
        if (damage?.hasPage(block, number)) continue;
        const bytes = this.#cache.get(this.#nameOf(block, number)) ?? (await this.#load(block, number, true));
        try {
          decodePage(block, bytes, block.pages.at(number).dataOffset, scratch, few);
          visitRows(scratch, copy, span, (page, row) => {
            if (!damage?.hasBatch(block, page.offset(row))) visit(page, row);
          });
        } finally {
          scratch.clear();
        }
      }
    }
  }

  /** Gives every batch of a block, of whatever copy. */
  async batchesOf(block: Block): Promise<Page> {
    const batches = new BatchList<Block>();
    for (let number = 0; number < block.pages.length; number++) {
      const bytes = this.#cache.get(this.#nameOf(block, number)) ?? (await this.#load(block, number, true));
      decodePage(block, bytes, block.pages.at(number).dataOffset, batches);
    }
    return batches;
  }

  /** Reads a page from the medium, even if it is cached. */
  async reload(block: Block, number: number): Promise<Page> {
    const { entries, dataOffset } = block.pages.at(number);
    const page = new BatchList<Block>(entries);
    decodePage(block, await this.#load(block, number, false), dataOffset, page);
    return page;
  }

  async #load(block: Block, number: number, forReader: boolean): Promise<Buffer> {
    const { offset, sizeBytes, crc } = block.pages.at(number);
    const { medium, path } = block;
    const bytes = Buffer.allocUnsafeSlow(sizeBytes);
    const position = block.indexPosition + offset;
    const extents = [{ position, targets: [bytes] }];
    await (forReader ? readSoonest(medium, path, extents) : medium.read(path, extents));
    if (crc32(bytes) !== crc) {
      const error = new Error(`the index at byte ${position} of ${path} is damaged`);
      throw Object.assign(error, { code: BAD_CHECKSUM });
    }
    if (forReader) this.#cache.set(this.#nameOf(block, number), bytes);
    return bytes;
  }

  #nameOf(block: Block, page: number): string {
    return `${this.#states.get(block)!.id}/${page}`;
  }

  #deadStreams(block: Block): number[] {
    const { freed } = this.#states.get(block)!;
    const { copies, attempts } = block.streams;
    const dead = [];
    for (let stream = 0; stream < attempts.length; stream++)
      if (this.#copies.isDead(copies[stream]!, attempts[stream]!) && !freed?.[stream]) dead.push(stream);
    return dead;
  }
}

/** Visits the rows of a page that belong to one copy and lie in these partitions. */
export function visitRows(
  page: Page,
  copy: Copy,
  { from, to }: Interval,
  visit: (page: Page, row: number) => void,
): void {
  let row = firstIndex(page.length, (at) => page.partition(at) >= from);
  for (; row < page.length && page.partition(row) < to; row++)
    if (page.copy(row) === copy.number && !copy.attempts.isDiscarded(page.attempt(row))) visit(page, row);
}
