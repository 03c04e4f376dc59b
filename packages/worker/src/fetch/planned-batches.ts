import type { Block, Entry } from '../storage/copy.ts';
import type { Placed } from '../storage/entries.ts';

/** The batches that a cursor has yet to send, in order. */
export interface PlannedBatches<T extends Placed = Placed> {
  readonly length: number;
  at(index: number): T | undefined;
}

/** Keeps only where each batch lies. A reader may hold its plan for minutes, and whole entries take ten times the heap. */
export function compact(entries: readonly Entry[]): PlannedBatches {
  // A pooled entry is shared with the pool, and says where a flush moves it.
  const homes = entries.map((entry): Block | Entry => entry.flushed?.block ?? entry);
  const [offsets, sizes] = [new Uint32Array(entries.length), new Uint32Array(entries.length)];
  for (let index = 0; index < entries.length; index++) {
    offsets[index] = entries[index]!.flushed?.offset ?? 0;
    sizes[index] = entries[index]!.sizeBytes;
  }
  return fromColumns(homes, offsets, sizes);
}

function fromColumns(
  homes: readonly (Block | Entry)[],
  offsets: Uint32Array,
  sizes: Uint32Array,
): PlannedBatches {
  return {
    length: homes.length,
    at(index) {
      const home = homes[index];
      if (!home || 'stream' in home) return home;
      return {
        sizeBytes: sizes[index]!,
        pooled: undefined,
        flushed: { block: home, offset: offsets[index]! },
      };
    },
  };
}
