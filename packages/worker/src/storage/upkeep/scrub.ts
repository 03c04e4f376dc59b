import { crc32 } from '@node-rs/crc32';
import type { Logger } from 'pino';
import { getOrAdd } from '#common/collections';
import { ShoalError } from '#common/errors';
import { IntervalSet } from '#common/protocol/interval-set';
import { MIB } from '#common/protocol/limits';
import { coalesce } from '#common/runtime/waiting';
import type { WorkerMetrics } from '../../metrics.ts';
import type { Copy, Stream } from '../copies/copy.ts';
import { BLOCK_PREFIX_BYTES, decodeBlockPrefix, encodeBlock } from '../index/block-format.ts';
import { type Block, type BlockIndex, type Page, pagesFor, rowsIn } from '../index/block-index.ts';
import type { Medium } from '../medium/medium.ts';
import type { PooledBatches } from '../pool/pooled-batches.ts';
import { confirmDamage, readChecked, spansOf } from '../read-batches.ts';

interface ScrubParts {
  readonly shuffle: string;
  readonly index: BlockIndex;
  readonly pool: PooledBatches;
  readonly medium: Medium;
  readonly log: Logger;
  readonly metrics: Pick<WorkerMetrics, 'damagedBatches'>;
}

/** Reads one shuffle's copies back from their medium, so that each claims only what is intact. */
export class Scrubber {
  readonly #parts: ScrubParts;
  readonly #scrubs = new WeakMap<Copy, () => Promise<void>>();

  constructor(parts: ScrubParts) {
    this.#parts = parts;
  }

  scrub(copy: Copy): Promise<void> {
    return getOrAdd(this.#scrubs, copy, () => coalesce(() => this.#scrubNow(copy)))();
  }

  /**
   * Looks for new damage, and yields the size of each read so that the caller can pace it. What it finds goes to an
   * ordinary scrub, which a verification then never waits behind.
   */
  async *patrol(copy: Copy): AsyncGenerator<number, void> {
    const { index } = this.#parts;
    const damage = new Set<string>();
    for (const block of index.blocksOf(copy)) {
      for await (const batches of this.#intactBatches(copy, block, damage)) yield batches.totalBytes();
      if ([...damage].some((name) => !index.isDamaged(copy, name))) return this.scrub(copy);
    }
  }

  async #scrubNow(copy: Copy): Promise<void> {
    const { index, pool, log, metrics } = this.#parts;
    // Batches that are in the pool, or arrive during the scrub, are not looked for.
    const sought = new Map(
      [...copy.streams.values()].map((one) => [one, new IntervalSet(one.held.intervals)]),
    );
    for (const pooled of spansOf(copy).map((span) => pool.list(copy, span)))
      for (const row of pooled.rows()) sought.get(pooled.stream(row))!.remove(pooled.position(row));
    const intact = new Map<Stream, IntervalSet>();
    const damage = new Set<string>();
    for (const block of index.blocksOf(copy)) {
      for await (const batches of this.#intactBatches(copy, block, damage))
        for (const row of batches.rows())
          getOrAdd(intact, batches.stream(row), () => new IntervalSet()).add(batches.position(row));
    }
    index.setDamage(copy, damage);
    const lost = copy.scrubbed(sought, intact);
    if (lost === 0 || copy.dropped) return;
    metrics.damagedBatches.inc(lost);
    log.error({ copy: copy.key }, `${lost} batches in ${copy.place} are damaged or gone`);
  }

  /** Reads back a copy's part of a block. It yields the sound batches of each read, and adds the others to `damage`. */
  async *#intactBatches(copy: Copy, block: Block, damage: Set<string>): AsyncGenerator<Page> {
    const { index, medium } = this.#parts;
    const ifDamaged = confirmDamage.bind(null, medium);
    const spans = spansOf(copy);
    await this.#mendHead(block).catch(ifDamaged);
    for (const number of new Set(spans.flatMap((span) => pagesFor(block, span)))) {
      const page = await index.load(block, number).catch(ifDamaged);
      if (!page) damage.add(index.pageName(block, number));
      for (const chunk of page?.select(spans.flatMap((span) => rowsIn(page, copy, span))).chunks(MIB) ?? []) {
        if (copy.dropped) throw new ShoalError('NOT_FOUND', 'the copy has moved, or was deleted');
        const batches = await readChecked(medium, chunk);
        for (const row of chunk.rows())
          if (!batches[row]) damage.add(index.batchName(block, chunk.offset(row)));
        yield chunk.select(chunk.rows().filter((row) => batches[row]));
      }
    }
  }

  /**
   * A running worker never reads a block's prefix and summary, so damage to them would show only at the next start.
   * They follow from the index and from what is in memory, so they can be written again.
   */
  async #mendHead(block: Block): Promise<void> {
    const { shuffle, index, medium, log } = this.#parts;
    const { path, position } = block;
    const stored = Buffer.allocUnsafe(block.indexPosition - position);
    await medium.read(path, [{ position, targets: [stored] }]);
    if (decodeBlockPrefix(stored)?.summaryCrc === crc32(stored.subarray(BLOCK_PREFIX_BYTES))) return;
    const { head } = encodeBlock(shuffle, await index.batchesOf(block));
    if (head.length !== stored.length)
      throw new Error(`the block at byte ${position} of ${path} cannot be mended`);
    await medium.mend(path, position, head);
    log.warn(`mended the damaged head of the block at byte ${position} of ${path}`);
  }
}
