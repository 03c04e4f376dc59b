import { LRUCache } from 'lru-cache';
import { firstIndex, sum } from '#common/collections';
import { BATCH_HEADER_BYTES } from '#common/protocol/batch';
import { IntervalSet } from '#common/protocol/interval-set';
import { MIB } from '#common/protocol/limits';
import type { Interval, ManifestReplyInit } from '#common/protocol/messages';
import { type Copy, MANIFESTS, type Storage } from '../storage/index.ts';
import type { Attempts } from './attempt-sets.ts';
import { MAX_PAIRS } from './manifest-answers.ts';
import { visitManifests } from './manifests.ts';

const BUDGET_BYTES = 32 * MIB;
const PAIRS_PER_TABLE = 2 ** 19;
/** A pair has four numbers in a manifest. */
const LEAST_PAIR_BYTES = 4;

/** The non-empty (partition, attempt) pairs of some partitions of a copy, in order of partition. */
interface Table {
  readonly span: Interval;
  /** The attempts whose manifests it has. */
  readonly covered: IntervalSet;
  /** The copy's when it was made. Once it has grown, it may have more of the set's manifests. */
  readonly sizeBytes: number;
  readonly partitions: Uint32Array;
  readonly attempts: Uint32Array;
  readonly batches: Uint32Array;
}

/**
 * Turns the manifests of a large set of attempts inside out, once. A read of a partition then costs what was written
 * there, and not a look at every map that wrote nothing.
 */
export class PairTables {
  /** The key is the copy, the digest and the first partition. */
  readonly #tables = new LRUCache<string, Table>({
    maxSize: BUDGET_BYTES,
    sizeCalculation: ({ partitions, covered }) =>
      1024 + 3 * partitions.byteLength + 64 * covered.intervals.length,
  });
  readonly #making = new Map<string, Promise<Table>>();
  readonly #widths = new WeakMap<Copy, { readonly sizeBytes: number; readonly width: number }>();
  readonly #storage: Storage;

  constructor(storage: Storage) {
    this.#storage = storage;
  }

  async answer(
    copy: Copy,
    digest: string,
    set: Attempts,
    span: Interval,
    skip: IntervalSet,
  ): Promise<ManifestReplyInit> {
    const table = await this.#tableAt(copy, digest, set, span.from);
    const { partitions } = table;
    const reach = (partition: number): number =>
      firstIndex(partitions.length, (at) => partitions[at]! >= partition);
    const start = reach(span.from);
    const to = Math.min(
      span.to,
      table.span.to,
      Math.max(span.from + 1, partitions[start + MAX_PAIRS] ?? Infinity),
    );
    const places = Array.from({ length: reach(to) - start }, (_, at) => start + at).filter(
      (at) => !skip.has(table.attempts[at]!),
    );
    const covered = new IntervalSet(table.covered.intervals);
    covered.removeAll(skip.intervals);
    return {
      to,
      covered: [...covered.intervals],
      partitions: places.map((at) => partitions[at]!),
      attempts: places.map((at) => table.attempts[at]!),
      batches: places.map((at) => table.batches[at]!),
    };
  }

  async #tableAt(copy: Copy, digest: string, set: Attempts, partition: number): Promise<Table> {
    const width = await this.#widthFor(copy);
    const from = partition - ((partition - copy.partitions!.from) % width);
    const key = `${copy.id}/${digest}/${from}/${width}`;
    const known = this.#tables.get(key);
    if (known && (known.covered.prefix === set.size || known.sizeBytes === copy.sizeBytes)) return known;
    let making = this.#making.get(key);
    if (!making) {
      making = makeTable(this.#storage, copy, set, { from, to: from + width }).finally(() =>
        this.#making.delete(key),
      );
      this.#making.set(key, making);
    }
    const table = await making;
    this.#tables.set(key, table);
    return table;
  }

  /** Gives as many partitions as would fill a table if the pairs were spread evenly. */
  async #widthFor(copy: Copy): Promise<number> {
    const { sizeBytes, partitions } = copy;
    const known = this.#widths.get(copy);
    if (known?.sizeBytes === sizeBytes) return known.width;
    const manifests = await this.#storage.plan(copy, MANIFESTS, () => true);
    const mostPairs = (manifests.totalBytes() - manifests.length * BATCH_HEADER_BYTES) / LEAST_PAIR_BYTES;
    const all = partitions!.to - partitions!.from;
    const width = Math.ceil(all / 2 ** Math.ceil(Math.log2(Math.max(1, mostPairs / PAIRS_PER_TABLE))));
    this.#widths.set(copy, { sizeBytes, width });
    return width;
  }
}

async function makeTable(storage: Storage, copy: Copy, set: Attempts, span: Interval): Promise<Table> {
  const { sizeBytes } = copy;
  const found: number[] = [];
  // Pairs of an attempt and its batches, by partition.
  const rows = Array.from({ length: span.to - span.from }, (): number[] => []);
  await visitManifests(storage, copy, set.keys(), (attempt, { partitions, batches }) => {
    const index = set.get(attempt)!;
    found.push(index);
    for (const [at, partition] of partitions.entries())
      rows[partition - span.from]?.push(index, batches[at]!);
  });

  const covered = new IntervalSet();
  for (const index of Uint32Array.from(found).sort()) covered.add(index);
  const column = (): Uint32Array => new Uint32Array(sum(rows, ({ length }) => length / 2));
  const table = { span, covered, sizeBytes, partitions: column(), attempts: column(), batches: column() };
  let place = 0;
  for (const [offset, row] of rows.entries()) {
    for (let at = 0; at < row.length; at += 2, place++) {
      table.partitions[place] = span.from + offset;
      table.attempts[place] = row[at]!;
      table.batches[place] = row[at + 1]!;
    }
  }
  return table;
}
