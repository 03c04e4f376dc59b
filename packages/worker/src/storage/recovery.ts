import { basename } from 'node:path';
import type { Logger } from 'pino';
import { sum } from '#common/collections';
import { type Copy, newCopy, type Stream } from './copies/copy.ts';
import type { Block, BlockIndex } from './index/block-index.ts';
import type { ScannedSegment } from './medium/medium.ts';

interface RecoveryParts {
  readonly index: BlockIndex;
  readonly medium: Block['medium'];
  readonly log: Logger;
  /** Gives the shuffle's copy of a location, which it makes if need be. */
  readonly copyOf: (range: number, epoch: number) => Copy;
}

/** Rebuilds a shuffle's streams and index from its blocks' summaries. Gives about how many bytes have been freed. */
export function recoverBlocks(
  { index, medium, log, copyOf }: RecoveryParts,
  segments: readonly ScannedSegment[],
): number {
  const freedNames = new Set(
    segments
      .flatMap(({ blocks }) => blocks.flatMap(({ summary }) => summary?.freed ?? []))
      .flatMap(({ segment, position, streams }) =>
        streams.map((number) => `${segment}/${position}/${number}`),
      ),
  );
  let freedBytes = 0;
  for (const { path, sizeBytes, blocks } of segments) {
    for (const { summary, dataBytes, ...positions } of blocks) {
      if (!summary) {
        log.warn(`ignoring a damaged block at byte ${positions.position} of ${path}`);
        continue;
      }
      const batchBytes = dataBytes / sum(summary.pages, ({ entries }) => entries);
      const freed = new Set<Stream>();
      const streams = summary.streams.map((listed, number) => {
        const { range, epoch } = listed;
        const isFreed =
          freedNames.size > 0 && freedNames.has(`${basename(path)}/${positions.position}/${number}`);
        // A freed stream still has its number in the block's index, but belongs to no copy that can be found.
        const copy = isFreed
          ? newCopy({ shuffle: summary.shuffle, range, epoch, store: '' }, '')
          : copyOf(range, epoch);
        const batches = sum(listed.positions, ({ from, to }) => to - from);
        const stream = copy.record(
          listed,
          listed.positions,
          Math.round(batches * batchBytes),
          listed.manifest,
        );
        if (isFreed) freed.add(stream);
        return stream;
      });
      for (const { copy } of freed) copy.drop();
      freedBytes += sum(freed, (stream) => stream.sizeBytes);
      index.add(
        { medium, path, ...positions, pages: summary.pages, streams },
        freed.size > 0 ? { freed } : {},
      );
    }
    const last = blocks.at(-1);
    const tailBytes = sizeBytes - (last ? last.dataPosition + last.dataBytes : 0);
    if (tailBytes > 0) log.warn(`ignoring a torn or damaged tail of ${tailBytes} bytes in ${path}`);
  }
  return freedBytes;
}
