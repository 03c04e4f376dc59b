import { closeSync, openSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { LineBuffer } from './line-buffer.ts';
import type { LineFile } from './line-reader.ts';
import { LineWriter, type LineSink } from './line-writer.ts';
import { mergeSortedFiles } from './merge.ts';

export interface SortBudget {
  readonly bufferBytes: number;
  readonly bufferLines: number;
  /** Most spills merged at once. */
  readonly mergeWidth: number;
}

interface Spill extends LineFile {
  readonly longestLineBytes: number;
}

/** Sorts any amount of lines within a fixed budget: what does not fit is spilled to files and merged. */
export class ExternalSorter {
  readonly #budget: SortBudget;
  readonly #pathPrefix: string;
  readonly #buffer: LineBuffer;
  readonly #spills: Spill[] = [];
  #spillsMade = 0;
  #longestLineBytes = 0;

  /** Processes may share `directory`. After a failure, spills stay there for its owner to remove. */
  constructor(directory: string, budget: SortBudget) {
    this.#budget = budget;
    this.#pathPrefix = join(directory, `spill-${process.pid}-`);
    this.#buffer = new LineBuffer(budget.bufferBytes, budget.bufferLines);
  }

  add(line: Uint8Array): void {
    if (line.length > this.#budget.bufferBytes) {
      this.#spill(line.length, (sink) => {
        sink.add(line, 0, line.length);
      });
      return;
    }
    while (!this.#buffer.tryAdd(line)) this.#spillBuffer();
    if (line.length > this.#longestLineBytes) this.#longestLineBytes = line.length;
  }

  /** Does all the spilling that `drainSorted` needs, and merges spills until one last merge can take them. */
  async compact(): Promise<void> {
    if (this.#spills.length > 0 && this.#buffer.count > 0) this.#spillBuffer();
    while (this.#nextMergeWidth() < this.#spills.length) {
      await this.#mergeToSpill(this.#spills.splice(0, this.#nextMergeWidth()));
    }
  }

  /** Gives every line to `sink` in byte order, and is empty afterwards. */
  async drainSorted(sink: LineSink): Promise<void> {
    await this.compact();
    if (this.#spills.length > 0) await mergeSortedFiles(this.#spills, sink);
    else this.#buffer.drainSorted(sink);
    await this.clear();
  }

  async clear(): Promise<void> {
    this.#buffer.clear();
    this.#longestLineBytes = 0;
    await remove(this.#spills.splice(0));
  }

  #spillBuffer(): void {
    this.#spill(this.#longestLineBytes, (sink) => {
      this.#buffer.drainSorted(sink);
    });
    this.#longestLineBytes = 0;
  }

  #spill(longestLineBytes: number, fill: (sink: LineSink) => void): void {
    using file = this.#createSpill(longestLineBytes);
    fill(file.sink);
    file.finish();
  }

  async #mergeToSpill(group: readonly Spill[]): Promise<void> {
    using file = this.#createSpill(Math.max(...group.map((spill) => spill.longestLineBytes)));
    await mergeSortedFiles(group, file.sink);
    file.finish();
    await remove(group);
  }

  #createSpill(longestLineBytes: number): Disposable & { sink: LineSink; finish(): void } {
    const path = `${this.#pathPrefix}${this.#spillsMade++}`;
    const fd = openSync(path, 'w');
    const sink = new LineWriter(fd, 0);
    return {
      sink,
      finish: () => this.#spills.push({ name: path, path, sizeBytes: sink.flush(), longestLineBytes }),
      [Symbol.dispose]: () => {
        closeSync(fd);
      },
    };
  }

  // A merge holds a line of every spill, so spills with huge lines go as few as two at a time.
  #nextMergeWidth(): number {
    let count = 0;
    let heldBytes = 0;
    for (const spill of this.#spills.slice(0, this.#budget.mergeWidth)) {
      heldBytes += spill.longestLineBytes;
      if (count >= 2 && heldBytes > this.#budget.bufferBytes) break;
      count++;
    }
    return count;
  }
}

async function remove(spills: readonly Spill[]): Promise<void> {
  await Promise.all(spills.map((spill) => rm(spill.path)));
}
