import { firstIndex } from '#common/collections';
import { IntervalSet } from '#common/protocol/interval-set';
import type { Interval, ManifestReplyInit } from '#common/protocol/messages';
import type { Copy, Storage } from '../storage/index.ts';
import { type ManifestCache, visitManifests } from './manifests.ts';

/** A query is answered for as many partitions as keep the (partition, attempt) pairs below this, and at least one. */
export const MAX_PAIRS = 65_536;

export interface Query {
  readonly copy: Copy;
  readonly span: Interval;
  /** These are the attempts to answer for, each with its index in the reader's set. */
  readonly asked: ReadonlyMap<string, number>;
}

/** Says how many batches each attempt has in each partition, from the start of the span on. */
export async function countBatches(
  cache: ManifestCache,
  { copy, span, asked }: Query,
  setSize: number,
): Promise<ManifestReplyInit> {
  const width = 2 ** Math.floor(Math.log2(Math.max(1, MAX_PAIRS / Math.max(1, setSize))));
  const from = span.from - (span.from % width);
  const to = Math.min(span.to, from + width);
  const covered = new IntervalSet();
  const [partitions, attempts, batches]: [number[], number[], number[]] = [[], [], []];
  await cache.visit(copy, asked.keys(), { from, to: from + width }, (attempt, excerpt) => {
    const index = asked.get(attempt)!;
    covered.add(index);
    let at = firstIndex(excerpt.partitions.length, (one) => excerpt.partitions[one]! >= span.from);
    for (; at < excerpt.partitions.length && excerpt.partitions[at]! < to; at++) {
      partitions.push(excerpt.partitions[at]!);
      attempts.push(index);
      batches.push(excerpt.batches[at]!);
    }
  });
  return { covered: [...covered.intervals], to, partitions, attempts, batches };
}

/** Gives the record bytes in each partition of the span, summed over the attempts. */
export async function sumSizes(
  storage: Storage,
  { copy, span: { from, to }, asked }: Query,
): Promise<ManifestReplyInit> {
  const covered = new IntervalSet();
  const sizes = new Array<number>(to - from).fill(0);
  await visitManifests(storage, copy, asked.keys(), (attempt, { partitions, bytes }) => {
    covered.add(asked.get(attempt)!);
    for (const [at, partition] of partitions.entries())
      if (partition >= from && partition < to) sizes[partition - from]! += bytes[at]!;
  });
  return { covered: [...covered.intervals], to, sizes };
}

/** Gives the record bytes of each attempt that wrote to the span's first partition. */
export async function sizesByAttempt(
  storage: Storage,
  { copy, span, asked }: Query,
): Promise<ManifestReplyInit> {
  const covered = new IntervalSet();
  const [attempts, sizes]: [number[], number[]] = [[], []];
  await visitManifests(storage, copy, asked.keys(), (attempt, { partitions, bytes }) => {
    covered.add(asked.get(attempt)!);
    const at = partitions.indexOf(span.from);
    if (at < 0) return;
    attempts.push(asked.get(attempt)!);
    sizes.push(bytes[at]!);
  });
  return { covered: [...covered.intervals], to: span.from + 1, attempts, sizes };
}
