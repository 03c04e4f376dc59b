// These answers read the manifests that are asked about, and keep nothing.
import type { AttemptIds } from '#common/protocol/attempt-ids';
import type { IntervalSet } from '#common/protocol/interval-set';
import type { Interval, ManifestReplyInit } from '#common/protocol/messages';
import type { ManifestView } from '../manifest-format.ts';
import type { Copy, Selection, Storage } from '../storage/index.ts';
import { fewOf } from './attempt-sets.ts';
import { markedIntervals, visitManifests } from './manifests.ts';

/** A query is answered for as many partitions as keep the (partition, attempt) pairs below this, and at least one. */
export const MAX_PAIRS = 65_536;

export interface Query {
  readonly copy: Copy;
  readonly span: Interval;
  readonly set: AttemptIds;
  /** These indexes into the set are left out. */
  readonly skip: IntervalSet;
}

/** Says how many batches each attempt has in each partition, from the start of the span on. */
export async function countBatches(storage: Storage, query: Query): Promise<ManifestReplyInit> {
  const { span, set } = query;
  const to = Math.min(span.to, span.from + Math.ceil(MAX_PAIRS / Math.max(1, set.size)));
  const [partitions, attempts, batches]: [number[], number[], number[]] = [[], [], []];
  const covered = await visitPairs(storage, query, to, (index, manifest, at) => {
    partitions.push(manifest.partitions[at]!);
    attempts.push(index);
    batches.push(manifest.batches[at]!);
  });
  return { covered, to, partitions, attempts, batches };
}

/** Gives the record bytes in each partition of the span, summed over the attempts. */
export async function sumSizes(storage: Storage, query: Query): Promise<ManifestReplyInit> {
  const { from, to } = query.span;
  const sizes = new Array<number>(to - from).fill(0);
  const covered = await visitPairs(storage, query, to, (_, { partitions, bytes }, at) => {
    sizes[partitions[at]! - from]! += bytes[at]!;
  });
  return { covered, to, sizes };
}

/** Gives the record bytes of each attempt that wrote to the span's first partition. */
export async function sizesByAttempt(storage: Storage, query: Query): Promise<ManifestReplyInit> {
  const to = query.span.from + 1;
  const [attempts, sizes]: [number[], number[]] = [[], []];
  const covered = await visitPairs(storage, query, to, (index, { bytes }, at) => {
    attempts.push(index);
    sizes.push(bytes[at]!);
  });
  return { covered, to, attempts, sizes };
}

/** Visits the manifests' entries from the span's start up to `to`, and gives the attempts that this covers. */
async function visitPairs(
  storage: Storage,
  { copy, span, set, skip }: Query,
  to: number,
  visit: (index: number, manifest: ManifestView, at: number) => void,
): Promise<Interval[]> {
  const covered = new Uint8Array(set.size);
  const indexOf = (attempt: number): number => set.findFrom(copy.attempts.ids, attempt);
  const isAsked = (index: number): boolean => index >= 0 && !skip.has(index);
  const selection: Selection = {
    few: fewOf(copy, set),
    wants: (batches, row) => isAsked(indexOf(batches.attempt(row))),
  };
  await visitManifests(storage, copy, selection, (attempt, manifest) => {
    const { length, partitions } = manifest;
    const index = indexOf(attempt);
    covered[index] = 1;
    for (let at = 0; at < length && partitions[at]! < to; at++)
      if (partitions[at]! >= span.from) visit(index, manifest, at);
  });
  return markedIntervals(covered);
}
