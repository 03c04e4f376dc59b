import { basename } from 'node:path';
import type { Logger } from 'pino';
import { getOrAdd } from '#common/collections';
import type { BlockSummary, IndexPage } from '#common/protocol/messages';
import type { Copies } from './copies/copy.ts';
import type { Block } from './index/block-index.ts';
import { FORMAT_1_ENTRY_BYTES } from './index/page-format.ts';
import { PageTable } from './index/page-table.ts';
import { blockStreams, streamsIn } from './index/stream-table.ts';
import type { ScannedSegment } from './medium/medium.ts';

interface RecoveryParts {
  readonly copies: Copies;
  readonly medium: Block['medium'];
  readonly log: Logger;
  /** Indexes a block, of which these streams were freed. */
  readonly found: (block: Block, freed: readonly number[]) => void;
}

/** Rebuilds a shuffle's streams and index from its blocks' summaries. Gives about how much of each segment is freed. */
export function recoverBlocks(
  { copies, medium, log, found }: RecoveryParts,
  segments: readonly ScannedSegment[],
): Map<string, number> {
  const freedByBlock = freedStreamsIn(segments);
  const freedBytes = new Map<string, number>();
  for (const { path, sizeBytes, blocks } of segments) {
    for (const { summary, dataBytes, ...scanned } of blocks) {
      if (!summary) {
        log.warn(`ignoring a damaged block at byte ${scanned.position} of ${path}`);
        continue;
      }
      const freed = freedByBlock.get(`${basename(path)}/${scanned.position}`) ?? new Set();
      const [copyNumbers, attemptNumbers]: [number[], number[]] = [[], []];
      for (const stream of streamsIn(summary, dataBytes)) {
        const isFreed = freed.has(copyNumbers.length);
        const copy = isFreed
          ? copies.freed(stream.range, stream.epoch)
          : copies.findOrCreate(stream.range, stream.epoch);
        const attempt = copies.attempts.findOrAdd(stream.ids, stream.idAt, stream.map);
        if (isFreed) freedBytes.set(path, (freedBytes.get(path) ?? 0) + stream.sizeBytes);
        else copy.record(attempt, stream.positions, stream.sizeBytes, stream.manifest);
        copyNumbers.push(copy.number);
        attemptNumbers.push(attempt);
      }
      const pages = new PageTable(pagesOf(summary, scanned.format));
      found({ medium, path, ...scanned, pages, streams: blockStreams(copyNumbers, attemptNumbers) }, [
        ...freed,
      ]);
    }
    const last = blocks.at(-1);
    const tailBytes = sizeBytes - (last ? last.dataPosition + last.dataBytes : 0);
    if (tailBytes > 0) log.warn(`ignoring a torn or damaged tail of ${tailBytes} bytes in ${path}`);
  }
  return freedBytes;
}

/** Gives the numbers of the freed streams, by the segment and position of their block. */
function freedStreamsIn(segments: readonly ScannedSegment[]): Map<string, Set<number>> {
  const freed = new Map<string, Set<number>>();
  for (const { summary } of segments.flatMap(({ blocks }) => blocks)) {
    for (const { segment, position, streams } of summary?.freed ?? []) {
      const numbers = getOrAdd(freed, `${segment}/${position}`, () => new Set<number>());
      for (const stream of streams) numbers.add(stream);
    }
  }
  return freed;
}

/** A page of format 1 has entries of one size, and may have any map. */
function pagesOf({ pages }: BlockSummary, format: number): IndexPage[] {
  if (format > 1) return pages;
  return pages.map((page) => ({
    ...page,
    sizeBytes: page.entries * FORMAT_1_ENTRY_BYTES,
    highestMap: 2 ** 32 - 1,
  }));
}
