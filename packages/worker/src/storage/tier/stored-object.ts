import type { Logger } from 'pino';
import { joinNeighbours } from '#common/bytes';
import { getOrAdd, sum } from '#common/collections';
import { ShoalError } from '#common/errors';
import type { CopyKey, Interval, ObjectSummary } from '#common/protocol/messages';
import type { Extent } from '../../disk/disk.ts';
import type { WorkerMetrics } from '../../metrics.ts';
import { Attempts } from '../copies/attempts.ts';
import { Copies, type Copy } from '../copies/copy.ts';
import { BatchList } from '../index/batch-list.ts';
import { STORE_FORMAT } from '../index/block-format.ts';
import { BlockIndex, type PageCache } from '../index/block-index.ts';
import { ATTEMPT_COST_BYTES, blockCostBytes, STREAM_COST_BYTES } from '../index/index-memory.ts';
import { PageTable } from '../index/page-table.ts';
import { PartitionSizes } from '../index/partition-sizes.ts';
import type { Selection } from '../index/selection.ts';
import { blockStreams, streamsIn } from '../index/stream-table.ts';
import type { Medium } from '../medium/medium.ts';
import { isKnownDamage, type Piece, type Plan } from '../read-batches.ts';
import { Scrubber } from '../upkeep/scrub.ts';
import type { CachedObject, Loans, ReadAhead } from './read-ahead.ts';

export interface ObjectParts {
  readonly place: string;
  readonly readAhead: ReadAhead;
  readonly pages: PageCache;
  readonly confirmWorking: () => Promise<void>;
  readonly log: Logger;
  readonly metrics: WorkerMetrics;
}

export interface OpenedObject {
  readonly key: string;
  readonly sizeBytes: number;
  readonly summary: ObjectSummary;
  /** These last bytes stay in memory, since every copy's manifests and index are among them. */
  readonly tail: Buffer;
}

/** The copies in one object, for reading. It is made from the object's summary alone, and can be forgotten at any time. */
export class StoredObject {
  readonly attempts = new Attempts();
  readonly medium: Pick<Medium, 'read' | 'cached' | 'confirmWorking'>;
  readonly scrubber: Pick<Scrubber, 'scrub'>;
  readonly sizes = new PartitionSizes((copy, span, visit) => this.#index.scan(copy, span, visit));
  readonly memoryBytes: number;
  readonly #readAhead: ReadAhead;
  readonly #copies: Copies;
  readonly #index: BlockIndex;
  /** This is all of the object before the tail. */
  #object: CachedObject;
  #tail: Buffer;

  constructor(owner: Pick<CopyKey, 'shuffle' | 'store'>, opened: OpenedObject, parts: ObjectParts) {
    const { key, sizeBytes, summary, tail } = opened;
    this.#readAhead = parts.readAhead;
    this.#object = { key, sizeBytes: sizeBytes - tail.length, pages: new Map() };
    this.#tail = tail;
    this.medium = {
      read: (_, extents) => this.#read(extents),
      cached: () => undefined,
      confirmWorking: parts.confirmWorking,
    };
    const copies = (this.#copies = new Copies(owner, parts.place, this.attempts));
    const index = (this.#index = new BlockIndex(parts.pages, copies));
    const forget = (): void => {
      parts.readAhead.forget(this.#object);
      this.#object = { key, sizeBytes, pages: new Map() };
      this.#tail = Buffer.alloc(0);
    };
    const scrubber = new Scrubber({ ...parts, ...owner, copies, index, medium: this.medium, forget });
    this.scrubber = { scrub: (copy) => (forget(), scrubber.scrub(copy)) };
    this.memoryBytes = tail.length + this.#load(summary);
  }

  copies(): Copy[] {
    return this.#copies.live();
  }

  get({ range, epoch }: CopyKey): Copy {
    const copy = this.#copies.find(range, epoch);
    if (!copy) throw new ShoalError('NOT_FOUND', `${this.#object.key} has no range ${range}, epoch ${epoch}`);
    this.#readAhead.expect(this.#object);
    return copy;
  }

  async plan(copy: Copy, span: Interval, { wants, few }: Selection): Promise<Plan> {
    const plan: Plan = new BatchList();
    await this.#index.scan(copy, span, (batches, row) => wants(batches, row) && plan.addFrom(batches, row), {
      few,
    });
    return plan;
  }

  /** Gives what to send for these pieces, from the cache's own memory where that can be lent, and else from `target`. */
  async partsOf(pieces: readonly Piece[], target: Buffer, loans: Loans): Promise<Uint8Array[]> {
    const parts: Uint8Array[] = [];
    for (const { position, from, to } of pieces)
      parts.push(...(await this.#readAt(position, target.subarray(from, to), loans)));
    return joinNeighbours(parts);
  }

  isDamaged(copy: Copy, plan: Plan, row: number): boolean {
    return isKnownDamage(this.#index.damageOf(copy), plan, row);
  }

  /** Gives about how much memory it has taken. */
  #load({ streams: listed, copies, blocks }: ObjectSummary): number {
    for (const { range, epoch, partitions } of copies)
      this.#copies.findOrCreate(range, epoch).assign(partitions!, undefined);
    const attemptsOf = new Map<number, number[]>();
    for (const stream of streamsIn(listed!, 0)) {
      const copy = this.#copies.find(stream.range, stream.epoch)!;
      const attempt = this.attempts.findOrAdd(stream.ids, stream.idAt, stream.map);
      copy.record(attempt, stream.positions, stream.sizeBytes, stream.manifest);
      getOrAdd(attemptsOf, copy.number, () => []).push(attempt);
    }
    const streamsOf = new Map(
      [...attemptsOf].map(([copy, attempts]) => [
        copy,
        blockStreams(
          attempts.map(() => copy),
          attempts,
        ),
      ]),
    );
    let memoryBytes = this.attempts.size * ATTEMPT_COST_BYTES;
    memoryBytes += 2 * STREAM_COST_BYTES * sum(attemptsOf.values(), ({ length }) => length);
    for (const { copy, pages, indexPosition, dataPosition } of blocks) {
      const place = { medium: this.medium, path: this.#object.key, indexPosition, dataPosition };
      const block = { ...place, format: STORE_FORMAT, position: indexPosition, pages: new PageTable(pages) };
      this.#index.add({ ...block, streams: streamsOf.get(copy)! });
      memoryBytes += blockCostBytes({ ...block, streams: blockStreams([], []) });
    }
    return memoryBytes;
  }

  async #read(extents: readonly Extent[]): Promise<void> {
    for (const { position: start, targets } of extents) {
      let position = start;
      for (const target of targets) {
        await this.#readAt(position, target);
        position += target.length;
      }
    }
  }

  async #readAt(position: number, target: Uint8Array, loans?: Loans): Promise<Uint8Array[]> {
    const inTail = position - this.#object.sizeBytes;
    if (inTail < 0) return this.#readAhead.read(this.#object, position, target, loans);
    this.#tail.copy(target, 0, inTail, inTail + target.length);
    return [target];
  }
}
