import { lengthBytes, readLength } from '../batch-payload.ts';
import { compareBytes, type Layout, view } from './layout.ts';
import { BATCH_RECORDS } from './sort-buffer.ts';
import type { Extent } from './spill-file.ts';

/** Merges runs, holding a block or a record of each. Equal keys keep the order of their runs in a file. */
export async function* mergeRuns(
  runs: readonly Extent[],
  layout: Layout,
  blockBytes: number,
): AsyncGenerator<Uint8Array[], void> {
  const heap = runs.map((run) => new Cursor(run, layout, blockBytes));
  for (const cursor of heap) await cursor.nextBlock();
  heap.sort(compare);
  let batch: Uint8Array[] = [];
  for (let least = heap[0]; least; least = heap[0]) {
    batch.push(view(least.block, least.start, least.end));
    const inBlock = least.nextRecord();
    // A batch keeps its blocks alive, so it ends with any of them.
    if (!inBlock || batch.length === BATCH_RECORDS) {
      yield batch;
      batch = [];
    }
    const next = inBlock || (await least.nextBlock()) ? least : heap.pop()!;
    if (heap[0] === least) siftDown(heap, next);
  }
}

/** The current record of a run is `block[start, end)`. Blocks are never overwritten. */
class Cursor {
  readonly run: Extent;
  block: Uint8Array = new Uint8Array(0);
  start = 0;
  end = 0;
  keyStart = 0;
  keyEnd = 0;
  readonly #layout: Layout;
  readonly #blockBytes: number;
  /** This is where the block starts in the file. */
  #position: number;

  constructor(run: Extent, layout: Layout, blockBytes: number) {
    this.run = run;
    this.#layout = layout;
    this.#blockBytes = blockBytes;
    this.#position = run.from;
  }

  /** Gives false if the next record is not wholly in this block. */
  nextRecord(): boolean {
    const { block } = this;
    const length = readLength(block, this.end);
    const start = this.end + lengthBytes(length);
    // A length that the block's end cuts short reads as a smaller one, whose last byte says that more follow.
    if (start + length > block.length || block[start - 1]! >= 0x80) return false;
    this.start = start;
    this.end = start + length;
    this.keyStart = this.#layout.keyStart(block, start);
    this.keyEnd = this.#layout.keyEnd(block, start, this.end);
    return true;
  }

  /** Gives false at the end of the run. */
  async nextBlock(): Promise<boolean> {
    this.#position += this.end;
    this.end = 0;
    const left = this.run.to - this.#position;
    if (left === 0) return false;
    this.block = await this.run.file.read(this.#position, Math.min(left, this.#blockBytes));
    if (this.nextRecord()) return true;
    const length = readLength(this.block, 0);
    this.block = await this.run.file.read(this.#position, lengthBytes(length) + length);
    return this.nextRecord();
  }
}

function compare(a: Cursor, b: Cursor): number {
  return (
    compareBytes(a.block, a.keyStart, a.keyEnd, b.block, b.keyStart, b.keyEnd) || a.run.from - b.run.from
  );
}

/** Puts `cursor` in place of the heap's root. */
function siftDown(heap: Cursor[], cursor: Cursor): void {
  let index = 0;
  for (let child = 1; child < heap.length; child = 2 * index + 1) {
    const right = heap[child + 1];
    if (right && compare(right, heap[child]!) < 0) child++;
    if (compare(cursor, heap[child]!) <= 0) break;
    heap[index] = heap[child]!;
    index = child;
  }
  heap[index] = cursor;
}
