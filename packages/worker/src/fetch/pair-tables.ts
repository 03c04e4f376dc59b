import { LRUCache } from 'lru-cache';
import { getOrAdd } from '#common/collections';
import type { AttemptIds } from '#common/protocol/attempt-ids';
import { IntervalSet } from '#common/protocol/interval-set';
import { MIB } from '#common/protocol/limits';
import type { Interval, ManifestReplyInit } from '#common/protocol/messages';
import { Column, type Copy, EVERYTHING, MANIFESTS, type Storage } from '../storage/index.ts';
import { MAX_PAIRS, type Query } from './manifest-answers.ts';
import { markedIntervals, visitManifests } from './manifests.ts';

const BUDGET_BYTES = 64 * MIB;
/** Nothing says when a table's copy has gone, so a stream of tiny shuffles leaves this many behind. */
const MAX_TABLES = 512;
const PAIRS_PER_TABLE = 2 ** 20;
/** A pair has four numbers in a manifest. */
const LEAST_PAIR_BYTES = 4;

/** A table has the non-empty (partition, attempt) pairs of some partitions of a copy, in order of partition. */
interface Table {
  readonly span: Interval;
  /** This is the copy's version when the table was begun. */
  readonly manifestVersion: number;
  /** Each attempt whose manifest it has is marked here, by its number. */
  readonly included: Uint8Array;
  /** The pairs of a partition lie between its start and the next one's. */
  readonly starts: Uint32Array;
  readonly attempts: Column;
  readonly batches: Column;
  /** The readers of one stage mostly name the same set. */
  last?: Coverage & { readonly key: string };
}

interface Coverage {
  readonly covered: readonly Interval[];
  /** The copy has a manifest of the set that the table lacks. */
  readonly incomplete: boolean;
}

/**
 * Turns a copy's manifests inside out, once for all readers. A read of a partition then costs what was written there, and
 * not a look at every map's manifest.
 */
export class PairTables {
  /** The key is the copy, the first partition and the width. */
  readonly #tables = new LRUCache<string, Table>({
    max: MAX_TABLES,
    maxSize: BUDGET_BYTES,
    sizeCalculation: ({ included, starts }) => included.length + starts.byteLength + 6 * starts.at(-1)!,
  });
  readonly #making = new Map<string, Promise<Table>>();
  readonly #widths = new WeakMap<Copy, { readonly manifests: number; readonly width: number }>();
  readonly #storage: Storage;

  constructor(storage: Storage) {
    this.#storage = storage;
  }

  /** The span must start within the copy's partitions. */
  async answer({ copy, span, set, skip }: Query, digest: string): Promise<ManifestReplyInit> {
    const width = await this.#widthFor(copy);
    const from = span.from - ((span.from - copy.partitions!.from) % width);
    const key = `${copy.id}/${from}/${width}`;
    const { manifestVersion } = copy.streams;
    let table = this.#tables.get(key);
    while (
      !table ||
      (table.manifestVersion < manifestVersion && coverageOf(table, copy, set, digest).incomplete)
    )
      table = await this.#make(key, copy, { from, to: from + width });

    const covered = new IntervalSet(coverageOf(table, copy, set, digest).covered).without(skip);
    const [partitions, attempts, batches]: [number[], number[], number[]] = [[], [], []];
    let to = span.from;
    for (; to < Math.min(span.to, table.span.to) && partitions.length < MAX_PAIRS; to++) {
      for (let at = table.starts[to - from]!; at < table.starts[to - from + 1]!; at++) {
        const attempt = table.attempts.get(at);
        const index = set.findFrom(copy.attempts.ids, attempt);
        if (index < 0 || skip.has(index) || copy.attempts.isDiscarded(attempt)) continue;
        partitions.push(to);
        attempts.push(index);
        batches.push(table.batches.get(at));
      }
    }
    return { covered, to, partitions, attempts, batches };
  }

  #make(key: string, copy: Copy, span: Interval): Promise<Table> {
    return getOrAdd(this.#making, key, async () => {
      const table = await makeTable(this.#storage, copy, span).finally(() => this.#making.delete(key));
      this.#tables.set(key, table);
      return table;
    });
  }

  /** Gives as many partitions as would fill a table if the pairs were spread evenly. */
  async #widthFor(copy: Copy): Promise<number> {
    const { manifests } = copy.streams;
    const known = this.#widths.get(copy);
    if (known && manifests <= 2 * known.manifests) return known.width;
    const mostPairs = (await this.#storage.plan(copy, MANIFESTS, EVERYTHING)).totalBytes() / LEAST_PAIR_BYTES;
    const all = copy.partitions!.to - copy.partitions!.from;
    const width = Math.ceil(all / 2 ** Math.ceil(Math.log2(Math.max(1, mostPairs / PAIRS_PER_TABLE))));
    this.#widths.set(copy, { manifests, width });
    return width;
  }
}

function coverageOf(table: Table, { attempts, streams }: Copy, set: AttemptIds, digest: string): Coverage {
  const key = `${digest}/${streams.manifestVersion}/${attempts.discards}`;
  if (table.last?.key === key) return table.last;
  const marks = new Uint8Array(set.size);
  let incomplete = false;
  for (let index = 0; index < set.size; index++) {
    const attempt = attempts.findFrom(set, index);
    if (attempt >= 0 && attempt < table.included.length) marks[index] = table.included[attempt]!;
    incomplete ||= marks[index] === 0 && streams.hasManifest(attempt);
  }
  table.last = { key, incomplete, covered: markedIntervals(marks) };
  return table.last;
}

async function makeTable(storage: Storage, copy: Copy, span: Interval): Promise<Table> {
  const { manifestVersion } = copy.streams;
  const included = new Uint8Array(copy.attempts.size);
  const starts = new Uint32Array(span.to - span.from + 1);
  const found = { count: 0, offsets: new Column(), attempts: new Column(), batches: new Column() };
  await visitManifests(storage, copy, EVERYTHING, (attempt, { length, partitions, batches }) => {
    included[attempt] = 1;
    for (let at = 0; at < length && partitions[at]! < span.to; at++) {
      const offset = partitions[at]! - span.from;
      if (offset < 0) continue;
      starts[offset + 1]!++;
      found.offsets.set(found.count, offset);
      found.attempts.set(found.count, attempt);
      found.batches.set(found.count++, batches[at]!);
    }
  });

  for (let offset = 1; offset < starts.length; offset++) starts[offset]! += starts[offset - 1]!;
  const table = { span, manifestVersion, included, starts, attempts: new Column(), batches: new Column() };
  const next = starts.slice();
  for (let pair = 0; pair < found.count; pair++) {
    const at = next[found.offsets.get(pair)]!++;
    table.attempts.set(at, found.attempts.get(pair));
    table.batches.set(at, found.batches.get(pair));
  }
  return table;
}
