import { crc32 } from '@node-rs/crc32';
import type { Logger } from 'pino';
import { getOrAdd, orderBy } from '#common/collections';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { coalesce } from '#common/runtime/waiting';
import type { WorkerMetrics } from '../../metrics.ts';
import type { Copies, Copy } from '../copies/copy.ts';
import { Positions } from '../copies/positions.ts';
import { BatchList } from '../index/batch-list.ts';
import { BLOCK_PREFIX_BYTES, decodeBlockPrefix, encodeBlock } from '../index/block-format.ts';
import { type Block, type BlockIndex, type Page, visitRows } from '../index/block-index.ts';
import { Damage } from '../index/damage.ts';
import type { Medium } from '../medium/medium.ts';
import type { PooledBatches } from '../pool/pooled-batches.ts';
import { confirmDamage, readChecked, spansOf } from '../read-batches.ts';

/** Bytes may also change on their way from such a medium, so only what is wrong this often is damaged. */
const NETWORK_TRIES = 3;

interface ScrubParts {
  readonly shuffle: string;
  readonly copies: Copies;
  readonly index: BlockIndex;
  readonly medium: Pick<Medium, 'read' | 'confirmWorking'> & Partial<Pick<Medium, 'mend'>>;
  readonly pool?: PooledBatches;
  /** A medium that is reached over a network has this, which makes it fetch anew what it is next asked for. */
  readonly forget?: () => void;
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
    const damage = new Damage();
    for (const block of index.blocksOf(copy)) {
      for await (const batches of this.#intactBatches(copy, block, damage)) yield batches.totalBytes();
      if (damage.exceeds(block, index.damageOf(copy))) return this.scrub(copy);
    }
  }

  async #scrubNow(copy: Copy): Promise<void> {
    const { index, pool, log, metrics } = this.#parts;
    // Batches that are in the pool count as intact, and those that arrive during the scrub are not looked for.
    const finish = copy.beginScrub();
    const pooled = spansOf(copy).flatMap((span) => pool?.list(copy, span) ?? []);
    const intact = new Positions();
    const damage = new Damage();
    for (const block of index.blocksOf(copy)) {
      const lists = [];
      for await (const batches of this.#intactBatches(copy, block, damage)) lists.push(batches);
      addInOrder(intact, lists);
    }
    addInOrder(intact, pooled);
    index.setDamage(copy, damage);
    const lost = finish(intact);
    if (lost === 0 || copy.dropped) return;
    metrics.damagedBatches.inc(lost);
    log.error({ copy: copy.key }, `${lost} batches in ${copy.place} are damaged or gone`);
  }

  /** Reads back a copy's part of a block. It yields the sound batches of each read, and adds the others to `damage`. */
  async *#intactBatches(copy: Copy, block: Block, damage: Damage): AsyncGenerator<Page> {
    const { index, medium } = this.#parts;
    const ifDamaged = confirmDamage.bind(null, medium);
    const spans = spansOf(copy);
    await this.#mendHead(block).catch(ifDamaged);
    const own = new BatchList<Block>();
    for (const number of new Set(spans.flatMap((span) => block.pages.within(span)))) {
      const page = await this.#insist(() => index.reload(block, number).catch(ifDamaged), Boolean);
      if (!page) damage.addPage(block, number);
      else for (const span of spans) visitRows(page, copy, span, (_, row) => own.addFrom(page, row));
    }
    for (const chunk of own.chunks(MIB)) {
      if (copy.dropped) throw new ShoalError('NOT_FOUND', 'the copy has moved, or was deleted');
      const batches = await this.#insist(
        () => readChecked({ medium, attempts: copy.attempts, forScrub: true }, chunk),
        (all) => all.every(Boolean),
      );
      for (const row of chunk.rows())
        if (!batches[row]) damage.addBatch(block, chunk.offset(row), chunk.sizeBytes(row));
      yield chunk.select(chunk.rows().filter((row) => batches[row]));
    }
  }

  async #insist<T>(read: () => Promise<T>, isSound: (result: T) => boolean): Promise<T> {
    const { forget } = this.#parts;
    for (let tries = 1; ; tries++) {
      const result = await read();
      if (!forget || tries === NETWORK_TRIES || isSound(result)) return result;
      forget();
    }
  }

  /**
   * A running worker never reads a block's prefix and summary, so damage to them would show only at the next start.
   * They follow from the index and from what is in memory, so they can be written again.
   */
  async #mendHead(block: Block): Promise<void> {
    const { shuffle, copies, index, medium, log } = this.#parts;
    if (!medium.mend) return;
    const { path, position } = block;
    const stored = Buffer.allocUnsafe(block.indexPosition - position);
    await medium.read(path, [{ position, targets: [stored] }]);
    if (decodeBlockPrefix(stored)?.summaryCrc === crc32(stored.subarray(BLOCK_PREFIX_BYTES))) return;
    const head = block.head ?? encodeBlock(shuffle, await index.batchesOf(block), copies).head;
    if (head.length !== stored.length)
      throw new Error(`the block at byte ${position} of ${path} cannot be mended`);
    await medium.mend(path, position, head);
    log.warn(`mended the damaged head of the block at byte ${position} of ${path}`);
  }
}

/** A set that is filled in order of position never has holes in between, which would each cost an object. */
function addInOrder(positions: Positions, lists: readonly BatchList[]): void {
  const all = new BatchList();
  for (const list of lists) for (let row = 0; row < list.length; row++) all.addFrom(list, row);
  for (const row of orderBy(all.length, (at) => all.position(at)))
    positions.add(all.attempt(row), all.position(row), all.position(row) + 1);
}
