import { getOrAdd } from '#common/collections';
import type { Batch } from '#common/protocol/batch';
import type { Interval } from '#common/protocol/messages';
import type { Copy, Stream } from '../copies/copy.ts';
import { BatchList, type Source } from '../index/batch-list.ts';
import type { Block } from '../index/block-index.ts';
import type { Reservation } from './arena.ts';

interface SectionState extends Source {
  readonly streams: readonly [Stream];
  readonly position: number;
  readonly batches: number;
  readonly sizeBytes: number;
  readonly arrivedAt: number;
  /** A flush or a drop ends the reservation. */
  reservation: Reservation | undefined;
  /** A flush leaves each batch's new offset here, for the plans that were made before it. */
  flushed: { readonly block: Block; readonly offsets: number[] } | undefined;
}

/** A section is the batches of one append, which have consecutive positions and share a reservation. */
export type Section = Readonly<SectionState>;

interface CopyRows {
  readonly rows: BatchList<Section>;
  /** Reads extend this lookup, so pushes that nobody reads from the pool never pay for it. */
  readonly byPartition: Map<number, number[]>;
  lookedUp: number;
}

/** Holds one shuffle's batches from their append until they are flushed or dropped. */
export class PooledBatches {
  readonly #sections = new Set<SectionState>();
  readonly #byCopy = new Map<Copy, CopyRows>();
  readonly #changed: (batches: number, sizeBytes: number) => void;
  #batches = 0;
  #sizeBytes = 0;

  constructor(changed: (batches: number, sizeBytes: number) => void) {
    this.#changed = changed;
  }

  get batches(): number {
    return this.#batches;
  }

  get sizeBytes(): number {
    return this.#sizeBytes;
  }

  /** The oldest comes first. */
  get sections(): ReadonlySet<Section> {
    return this.#sections;
  }

  holds(copy: Copy): boolean {
    return this.#byCopy.has(copy);
  }

  /** The batches must lie side by side in the reservation. */
  add(
    stream: Stream,
    batches: readonly Batch[],
    position: number,
    reservation: Reservation,
    now: number,
  ): void {
    const { rows } = getOrAdd(this.#byCopy, stream.copy, () => rowsFrom(new BatchList()));
    const last = batches.at(-1)!.bytes;
    const section: SectionState = {
      streams: [stream],
      position,
      batches: batches.length,
      sizeBytes: last.byteOffset + last.length - batches[0]!.bytes.byteOffset,
      arrivedAt: now,
      reservation: reservation.retain(),
      flushed: undefined,
    };
    for (const { partition, number, bytes, fragment } of batches) {
      const offset = bytes.byteOffset - reservation.bytes.byteOffset;
      const sizeBytes = bytes.length;
      rows.add(section, {
        partition,
        stream: 0,
        number,
        position: position++,
        offset,
        sizeBytes,
        fragment: fragment !== 0,
      });
    }
    this.#sections.add(section);
    this.#count(section.batches, section.sizeBytes);
  }

  /** Lists a copy's batches in these partitions, each partition's in order of arrival. */
  list(copy: Copy, { from, to }: Interval): BatchList<Section> {
    const held = this.#byCopy.get(copy);
    if (!held) return new BatchList(0);
    const { rows, byPartition } = held;
    for (; held.lookedUp < rows.length; held.lookedUp++)
      getOrAdd(byPartition, rows.partition(held.lookedUp), () => []).push(held.lookedUp);
    const partitions =
      to - from === 1 ? [from] : [...byPartition.keys()].filter((one) => one >= from && one < to);
    return rows.select(partitions.flatMap((partition) => byPartition.get(partition) ?? []));
  }

  /** Lists the batches of those of these sections that are still here. */
  rowsOf(sections: ReadonlySet<Section>): BatchList<Section> {
    const found = new BatchList<Section>();
    for (const { rows } of this.#byCopy.values())
      for (let row = 0; row < rows.length; row++)
        if (sections.has(rows.source(row))) found.addFrom(rows, row);
    return found;
  }

  /** These batches now lie in the block, in this order. */
  moveTo(block: Block, batches: BatchList<Section>): void {
    const moved = new Set<SectionState>();
    for (let row = 0, offset = 0; row < batches.length; offset += batches.sizeBytes(row++)) {
      const section: SectionState = batches.source(row);
      if (!section.flushed) moved.add(section);
      section.flushed ??= { block, offsets: new Array<number>(section.batches) };
      section.flushed.offsets[batches.position(row) - section.position] = offset;
    }
    this.#remove([...moved].filter(({ reservation }) => reservation));
  }

  /** Lets go of the batches of discarded attempts and dropped copies. */
  removeDead(): void {
    this.#remove([...this.#sections].filter(({ streams: [one] }) => one.discarded || one.copy.dropped));
  }

  #remove(sections: readonly SectionState[]): void {
    const reservations = sections.map(({ reservation }) => reservation!);
    for (const section of sections) {
      section.reservation = undefined;
      this.#sections.delete(section);
      this.#count(-section.batches, -section.sizeBytes);
    }
    for (const copy of new Set(sections.map(({ streams }) => streams[0].copy))) {
      const { rows } = this.#byCopy.get(copy)!;
      const left = rows.rows().filter((row) => rows.source(row).reservation);
      if (left.length > 0) this.#byCopy.set(copy, rowsFrom(rows.select(left)));
      else this.#byCopy.delete(copy);
    }
    // A release may let a waiting push in, so the counts must be right first.
    for (const reservation of reservations) reservation.release();
  }

  #count(batches: number, sizeBytes: number): void {
    this.#batches += batches;
    this.#sizeBytes += sizeBytes;
    this.#changed(batches, sizeBytes);
  }
}

function rowsFrom(rows: BatchList<Section>): CopyRows {
  return { rows, byPartition: new Map(), lookedUp: 0 };
}
