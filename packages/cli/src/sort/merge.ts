import { NEWLINE, readLineBlocks, type LineFile } from './line-reader.ts';
import type { LineSink } from './line-writer.ts';

const LIMITS = { blockBytes: 256 * 1024, maxLineBytes: Infinity };
// Lines mostly differ within this many bytes. Past it, the call into Buffer.compare pays for itself.
const INLINE_COMPARE_BYTES = 32;

/** Merges files of sorted lines, holding one block or one line of each. */
export async function mergeSortedFiles(files: readonly LineFile[], sink: LineSink): Promise<void> {
  const cursors = files.map((file) => new Cursor(file));
  try {
    const heap: Cursor[] = [];
    for (const cursor of cursors) if (await cursor.nextBlock()) heap.push(cursor);
    heap.sort(compareLines);
    for (let least = heap[0]; least; least = heap[0]) {
      sink.add(least.block, least.start, least.end);
      if (least.nextLine() || (await least.nextBlock())) {
        siftDown(heap, least);
      } else {
        const last = heap.pop() as Cursor;
        if (last !== least) siftDown(heap, last);
      }
    }
  } finally {
    await Promise.all(cursors.map((cursor) => cursor.close()));
  }
}

/** The current line of a file is `block[start, end)`. */
class Cursor {
  block: Buffer = Buffer.alloc(0);
  start = 0;
  end = 0;
  readonly #blocks: AsyncGenerator<Buffer, void>;

  constructor(file: LineFile) {
    this.#blocks = readLineBlocks({ file, from: 0, to: file.sizeBytes }, LIMITS);
  }

  nextLine(): boolean {
    this.start = this.end + 1;
    this.end = this.block.indexOf(NEWLINE, this.start);
    return this.end >= 0;
  }

  async nextBlock(): Promise<boolean> {
    const next = await this.#blocks.next();
    if (next.done) return false;
    this.block = next.value;
    this.end = -1;
    return this.nextLine();
  }

  async close(): Promise<void> {
    await this.#blocks.return();
  }
}

function compareLines(a: Cursor, b: Cursor): number {
  const shared = Math.min(a.end - a.start, b.end - b.start, INLINE_COMPARE_BYTES);
  for (let at = 0; at < shared; at++) {
    const difference = (a.block[a.start + at] as number) - (b.block[b.start + at] as number);
    if (difference !== 0) return difference;
  }
  if (shared < INLINE_COMPARE_BYTES) return a.end - a.start - (b.end - b.start);
  return a.block.compare(b.block, b.start, b.end, a.start, a.end);
}

/** Puts `cursor` in place of the heap's root. */
function siftDown(heap: Cursor[], cursor: Cursor): void {
  let index = 0;
  for (let child = 1; child < heap.length; child = 2 * index + 1) {
    const right = heap[child + 1];
    if (right && compareLines(right, heap[child] as Cursor) < 0) child++;
    if (compareLines(cursor, heap[child] as Cursor) <= 0) break;
    heap[index] = heap[child] as Cursor;
    index = child;
  }
  heap[index] = cursor;
}
