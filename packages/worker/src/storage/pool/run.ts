import { orderBy } from '#common/collections';
import { MANIFEST_PARTITION } from '#common/protocol/batch';
import { MAX_PARTITIONS } from '#common/protocol/limits';
import type { Interval } from '#common/protocol/messages';
import { Column } from '../column.ts';
import type { Copies, Copy } from '../copies/copy.ts';
import { BatchList, newRow } from '../index/batch-list.ts';
import type { Block } from '../index/block-index.ts';
import type { FewAttempts } from '../index/selection.ts';
import type { Arena, Reservation } from './arena.ts';

/** A wider span is found sooner by a look at every row. */
const MAX_CHAINED_PARTITIONS = 64;

/**
 * A run is the pooled batches of one shuffle that will make one block. A row's offset is its own number, by which a plan
 * finds the batch before and after the flush. The batches of one append are a section, and share a reservation.
 */
export class Run {
  readonly openedAt: number;
  /** These count the batches that are still wanted. */
  batches = 0;
  sizeBytes = 0;
  /** A flush leaves each row's offset in the block here, or -1 if the row was gone by then. */
  flushed: { readonly block: Block; readonly offsets: Int32Array } | undefined;
  readonly #arena: Arena;
  readonly #copies: Copies;
  #rows = new BatchList<Run>();
  /** Each row has here its address in the pool plus one, until it is gone. */
  readonly #addresses = new Column();
  readonly #sections = { count: 0, firstRows: new Column(), addresses: new Column(), sizes: new Column() };
  /** A shuffle has one tenant, since it takes no push before the master has named its owner. */
  #tenant: string | undefined;
  /** These chains lead from the latest to the earliest, and hold numbers plus one. */
  readonly #byAttempt = { latest: new Column(), previous: new Column() };
  /** Reads extend this chain, so pushes that nobody reads from the pool never pay for it. */
  readonly #byPartition = { latest: new Column(), previous: new Column(), rows: 0 };
  /** These sections are gone, and their memory is yet to be freed. During a write it must stay as it is. */
  readonly #removed: number[] = [];
  #writing = false;

  constructor(arena: Arena, copies: Copies, now: number) {
    this.#arena = arena;
    this.#copies = copies;
    this.openedAt = now;
  }

  /** The offsets of `batches` are in the reservation. */
  add(copy: Copy, attempt: number, batches: BatchList, position: number, reservation: Reservation): void {
    const { firstRows, addresses, sizes } = this.#sections;
    const section = this.#sections.count++;
    const address = reservation.keep();
    addresses.set(section, address);
    sizes.set(section, reservation.bytes.length);
    this.#tenant = reservation.tenant;
    this.#byAttempt.previous.set(section, this.#byAttempt.latest.get(attempt));
    this.#byAttempt.latest.set(attempt, section + 1);
    const row = newRow();
    row.copy = copy.number;
    row.attempt = attempt;
    for (let index = 0; index < batches.length; index++) {
      row.partition = batches.partition(index);
      row.number = batches.number(index);
      row.position = position + index;
      row.offset = this.#rows.length;
      row.sizeBytes = batches.sizeBytes(index);
      row.form = batches.form(index);
      row.fragment = batches.isFragment(index);
      this.#addresses.set(row.offset, address + batches.offset(index) + 1);
      this.#rows.add(this, row);
      this.sizeBytes += row.sizeBytes;
    }
    firstRows.set(section + 1, this.#rows.length);
    this.batches += batches.length;
  }

  /** Copies a row's bytes, or gives false if they are gone. */
  copyTo(row: number, sizeBytes: number, target: Uint8Array, at: number): boolean {
    const address = this.#addresses.get(row) - 1;
    if (address >= 0) this.#arena.copyTo(address, sizeBytes, target, at);
    return address >= 0;
  }

  bytesOf(row: number): Buffer {
    return this.#arena.view(this.#addresses.get(row) - 1, this.#rows.sizeBytes(row));
  }

  holds(copy: Copy): boolean {
    for (let section = 0; section < this.#sections.count; section++) {
      const row = this.#sections.firstRows.get(section);
      if (this.#rows.copy(row) === copy.number && this.#addresses.get(row) > 0) return true;
    }
    return false;
  }

  /** Adds a copy's batches in these partitions to a list, each attempt's in order of arrival. */
  list(copy: Copy, { from, to }: Interval, few: FewAttempts | undefined, into: BatchList<Run>): void {
    const rows = this.#rows;
    const offer = (row: number): void => {
      const partition = rows.partition(row);
      if (
        rows.copy(row) === copy.number &&
        partition >= from &&
        partition < to &&
        this.#addresses.get(row) > 0
      )
        into.addFrom(rows, row);
    };
    if (few) {
      for (const attempt of few.numbers)
        for (const section of chainOf(this.#byAttempt, attempt)) this.#visitSection(section, offer);
    } else if (to - from > MAX_CHAINED_PARTITIONS) {
      for (let row = 0; row < rows.length; row++) offer(row);
    } else {
      this.#chainPartitions();
      for (let partition = from; partition < to; partition++)
        chainOf(this.#byPartition, Math.min(partition, MAX_PARTITIONS)).forEach(offer);
    }
  }

  /** Gives the batches in the order of a block's data. Their bytes stay in place until `endWrite`. */
  beginWrite(): BatchList<Run> {
    this.#writing = true;
    const rows = this.#rows;
    const { firstRows, count } = this.#sections;
    const { attempts } = this.#copies;
    const byMap: number[] = [];
    for (const section of orderBy(count, (one) => attempts.mapOf(rows.attempt(firstRows.get(one)))))
      if (this.#addresses.get(firstRows.get(section)) > 0)
        this.#visitSection(section, (row) => byMap.push(row));
    const placeOf = (row: number): number =>
      rows.partition(row) === MANIFEST_PARTITION
        ? MAX_PARTITIONS + this.#copies.at(rows.copy(row)).key.range
        : rows.partition(row);
    const order = orderBy(byMap.length, (index) => placeOf(byMap[index]!));
    for (let at = 0; at < order.length; at++) order[at] = byMap[order[at]!]!;
    return rows.select(order);
  }

  /** The batches that `beginWrite` gave now lie in this block. */
  moveTo(block: Block, batches: BatchList<Run>): void {
    const offsets = new Int32Array(this.#rows.length).fill(-1);
    for (let row = 0, offset = 0; row < batches.length; offset += batches.sizeBytes(row++))
      offsets[batches.offset(row)] = offset;
    this.flushed = { block, offsets };
    this.removeWhere(() => true);
  }

  endWrite(): void {
    this.#writing = false;
  }

  removeAttempt(attempt: number): void {
    for (const section of chainOf(this.#byAttempt, attempt)) this.#remove(section);
  }

  removeWhere(isGone: (copy: number) => boolean): void {
    const { firstRows, count } = this.#sections;
    for (let section = 0; section < count; section++)
      if (isGone(this.#rows.copy(firstRows.get(section)))) this.#remove(section);
  }

  /** Gives the memory of what was removed back to the pool, which may let a waiting push in. */
  freeRemoved(): void {
    if (this.#writing) return;
    const { addresses, sizes } = this.#sections;
    for (const section of this.#removed.splice(0))
      this.#arena.free(addresses.get(section), sizes.get(section), this.#tenant);
    if (!this.flushed) return;
    // A plan that outlasts the flush needs only the offsets.
    this.#rows = new BatchList();
    for (const column of [this.#addresses, addresses, sizes]) column.clear();
  }

  #remove(section: number): void {
    if (this.#addresses.get(this.#sections.firstRows.get(section)) === 0) return;
    this.#visitSection(section, (row) => {
      this.#addresses.set(row, 0);
      this.batches--;
      this.sizeBytes -= this.#rows.sizeBytes(row);
    });
    this.#removed.push(section);
  }

  #visitSection(section: number, visit: (row: number) => void): void {
    const { firstRows } = this.#sections;
    for (let row = firstRows.get(section), end = firstRows.get(section + 1); row < end; row++) visit(row);
  }

  #chainPartitions(): void {
    const chain = this.#byPartition;
    for (; chain.rows < this.#rows.length; chain.rows++) {
      const partition = Math.min(this.#rows.partition(chain.rows), MAX_PARTITIONS);
      chain.previous.set(chain.rows, chain.latest.get(partition));
      chain.latest.set(partition, chain.rows + 1);
    }
  }
}

/** Gives the members of one chain, the earliest first. */
function chainOf({ latest, previous }: Record<'latest' | 'previous', Column>, key: number): number[] {
  const members = [];
  for (let next = latest.get(key); next > 0; next = previous.get(next - 1)) members.push(next - 1);
  return members.reverse();
}
