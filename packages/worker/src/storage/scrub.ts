import { getOrAdd, sum } from '#common/collections';
import { hasCode } from '#common/errors';
import { type Batch, readBatch } from '#common/protocol/batch';
import { IntervalSet } from '#common/protocol/interval-set';
import { MIB } from '#common/protocol/limits';
import { coalesce, ignore } from '#common/runtime/waiting';
import { SHORT_READ } from '../disk/disk.ts';
import { type Block, type Copy, type Entry, newCacheKey, type Stream } from './copy.ts';
import { inChunks, pooledEntries, readEntries, spansOf } from './entries.ts';
import { BAD_CHECKSUM, batchName, entriesIn, pageName, pagesFor } from './index-cache.ts';
import { mendBlockHead } from './mend-block.ts';

const scrubbers = new WeakMap<Copy, () => Promise<void>>();

/** Reads a copy back from the disk, so that it claims only what is intact. */
export function scrub(copy: Copy): Promise<void> {
  let scrubber = scrubbers.get(copy);
  if (!scrubber) scrubbers.set(copy, (scrubber = coalesce(() => scrubNow(copy))));
  return scrubber();
}

/** After a read has failed. What it finds reaches the master with the next heartbeat. */
export function scrubSoon(copy: Copy): void {
  scrub(copy).catch(ignore);
}

/** Reads batches into `bytes` and checks them. One that is damaged or gone gives undefined. */
export async function readChecked(
  copy: Copy,
  entries: readonly Entry[],
  bytes: Buffer = Buffer.allocUnsafe(sum(entries, ({ sizeBytes }) => sizeBytes)),
): Promise<(Batch | undefined)[]> {
  try {
    await readEntries(copy, entries, bytes);
  } catch (error) {
    await confirmDamage(copy, error);
    if (entries.length === 1 || isWholeFile(error, entries)) return entries.map(() => undefined);
    const half = entries.length >> 1;
    return [
      ...(await readChecked(copy, entries.slice(0, half))),
      ...(await readChecked(copy, entries.slice(half))),
    ];
  }
  let end = 0;
  return entries.map(({ stream, partition, number, sizeBytes }) => {
    const batch = readBatch(bytes.subarray(end, (end += sizeBytes)));
    return batch?.attempt === stream.attempt && batch.partition === partition && batch.number === number
      ? batch
      : undefined;
  });
}

function isWholeFile(error: unknown, entries: readonly Entry[]): boolean {
  const path = entries[0]!.flushed?.block.path;
  return hasCode(error, 'ENOENT') && entries.every(({ flushed }) => flushed?.block.path === path);
}

/** Throws unless the data itself is at fault. */
async function confirmDamage(copy: Copy, error: unknown): Promise<void> {
  if (!hasCode(error, 'ENOENT', 'EIO', SHORT_READ, BAD_CHECKSUM)) throw error;
  await copy.shuffle.store.health.confirmWorking();
}

async function scrubNow(copy: Copy): Promise<void> {
  // Batches that arrive during the scrub are in none of these sets, and are left alone.
  const unseen = new Map([...copy.streams.values()].map((one) => [one, new IntervalSet(one.held.intervals)]));
  const intact = new Map<Stream, IntervalSet>();
  const damage = new Set<string>();
  const found = ({ stream, position }: Entry): void => {
    getOrAdd(intact, stream, () => new IntervalSet()).add(position);
  };
  for (const span of spansOf(copy))
    for (const { stream, position } of pooledEntries(copy, span)) {
      unseen.get(stream)!.remove(position);
    }
  for (const block of [...copy.blocks])
    for await (const entries of intactBatches(copy, block, damage)) entries.forEach(found);

  let lost = 0;
  for (const [stream, missing] of unseen) {
    if (stream.discarded) continue;
    const positions = intact.get(stream)?.intervals ?? [];
    missing.removeAll(positions);
    stream.held.addAll(positions);
    stream.held.removeAll(missing.intervals);
    if (!missing.empty) stream.cacheKey = newCacheKey();
    lost += sum(missing.intervals, ({ from, to }) => to - from);
  }
  copy.damage = damage;
  copy.unchecked = false;
  if (lost === 0 || copy.dropped) return;
  copy.needsTopUp = true;
  const { log, metrics, directory } = copy.shuffle.store;
  metrics.damagedBatches.inc(lost);
  log.error({ copy: copy.key }, `${lost} batches in ${directory.base} are damaged or gone`);
}

/** Reads back a copy's part of a block. It yields the sound batches of each read, and adds the others to `damage`. */
export async function* intactBatches(copy: Copy, block: Block, damage: Set<string>): AsyncGenerator<Entry[]> {
  const spans = spansOf(copy);
  await mendBlockHead(copy.shuffle, block).catch(confirmDamage.bind(null, copy));
  for (const number of new Set(spans.flatMap((span) => pagesFor(block, span)))) {
    const page = await copy.shuffle.store.index.load(block, number).catch(confirmDamage.bind(null, copy));
    if (!page) damage.add(pageName(block, number));
    const listed = page ? spans.flatMap((span) => entriesIn(page, block, copy, span)) : [];
    for (const entries of inChunks(listed, MIB)) {
      const batches = await readChecked(copy, entries);
      for (const [index, { flushed }] of entries.entries())
        if (!batches[index]) damage.add(batchName(flushed!));
      yield entries.filter((_, index) => batches[index]);
    }
  }
}
