import { firstIndex } from '#common/collections';
import { IntervalSet } from '#common/protocol/interval-set';
import type { Interval, ManifestReplyInit } from '#common/protocol/messages';
import type { Copy, Stream } from '../storage/copy.ts';
import { visitManifests } from '../storage/manifest-cache.ts';

/** A query is answered for as many partitions as keep the (partition, attempt) pairs below this, and at least one. */
export const MAX_PAIRS = 65_536;

/** The streams that a query asks about, with their attempts' indexes in its set. */
export type Asked = ReadonlyMap<Stream, number>;

/** How many batches each attempt has in each partition, from the start of `span` on. */
export async function countBatches(
  copy: Copy,
  asked: Asked,
  span: Interval,
  setSize: number,
): Promise<ManifestReplyInit> {
  const width = 2 ** Math.floor(Math.log2(Math.max(1, MAX_PAIRS / Math.max(1, setSize))));
  const from = span.from - (span.from % width);
  const to = Math.min(span.to, from + width);
  const covered = new IntervalSet();
  const pairs: Record<'partitions' | 'attempts' | 'batches', number[]> = {
    partitions: [],
    attempts: [],
    batches: [],
  };
  const window = { from, to: from + width };
  await copy.shuffle.store.manifests.visit(
    copy,
    [...asked.keys()],
    window,
    (stream, { partitions, batches }) => {
      const index = asked.get(stream)!;
      covered.add(index);
      let at = firstIndex(partitions.length, (one) => partitions[one]! >= span.from);
      for (; at < partitions.length && partitions[at]! < to; at++) {
        pairs.partitions.push(partitions[at]!);
        pairs.attempts.push(index);
        pairs.batches.push(batches[at]!);
      }
    },
  );
  return { covered: [...covered.intervals], to, ...pairs };
}

/** The record bytes in each partition of the span, summed over the attempts. */
export async function sumSizes(copy: Copy, asked: Asked, { from, to }: Interval): Promise<ManifestReplyInit> {
  const covered = new IntervalSet();
  const sizes = new Array<number>(to - from).fill(0);
  await visitManifests(copy, asked.keys(), (stream, { partitions, bytes }) => {
    covered.add(asked.get(stream)!);
    for (const [at, partition] of partitions.entries()) {
      if (partition >= from && partition < to) sizes[partition - from]! += bytes[at]!;
    }
  });
  return { covered: [...covered.intervals], to, sizes };
}

/** The record bytes of each attempt that wrote to one partition. */
export async function sizesByAttempt(
  copy: Copy,
  asked: Asked,
  partition: number,
): Promise<ManifestReplyInit> {
  const covered = new IntervalSet();
  const [attempts, sizes]: [number[], number[]] = [[], []];
  await visitManifests(copy, asked.keys(), (stream, { partitions, bytes }) => {
    covered.add(asked.get(stream)!);
    const at = partitions.indexOf(partition);
    if (at < 0) return;
    attempts.push(asked.get(stream)!);
    sizes.push(bytes[at]!);
  });
  return { covered: [...covered.intervals], to: partition + 1, attempts, sizes };
}
