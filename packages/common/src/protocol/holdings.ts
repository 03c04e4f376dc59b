// Holdings say what one copy has of each attempt, with no message for each. An attempt has its 16 bytes and then
// varints: the number of intervals of positions, the start and end of each, and 0 if the manifest is left out, or
// else one more than the number of its streams, and the epoch and length of each.
import { ATTEMPT_BYTES } from './ids.ts';
import type { Interval, InventoryItem, InventoryItemInit, StreamLength } from './messages.ts';
import { VarintReader, VarintWriter } from './varints.ts';

export class HoldingsWriter {
  readonly #out = new VarintWriter();

  /** The attempt's id is the one with this index in `ids`. */
  add(
    ids: Uint8Array,
    index: number,
    positions: readonly Interval[],
    lengths?: readonly StreamLength[],
  ): void {
    const out = this.#out;
    out.copy(ids, index * ATTEMPT_BYTES, (index + 1) * ATTEMPT_BYTES);
    out.number(positions.length);
    for (const { from, to } of positions) {
      out.number(from);
      out.number(to);
    }
    out.number(lengths ? lengths.length + 1 : 0);
    for (const { epoch, length } of lengths ?? []) {
      out.number(epoch);
      out.number(length);
    }
  }

  finish(): Buffer {
    return this.#out.written();
  }
}

/** Visits each attempt, whose id starts at `idAt`. */
export function visitHoldings(
  holdings: Uint8Array,
  visit: (idAt: number, positions: Interval[], lengths: StreamLength[] | undefined) => void,
): void {
  const input = new VarintReader(holdings);
  while (!input.done) {
    const idAt = input.skip(ATTEMPT_BYTES);
    const positions = [];
    for (let left = input.number(); left > 0; left--)
      positions.push({ from: input.number(), to: input.number() });
    const lengths = [];
    const count = input.number();
    while (lengths.length < count - 1) lengths.push({ epoch: input.number(), length: input.number() });
    visit(idAt, positions, count > 0 ? lengths : undefined);
  }
}

// A daemon of wire 1 has only the list, so a rolling upgrade needs both conversions.

export function holdingsFrom(items: readonly InventoryItem[]): Buffer {
  const writer = new HoldingsWriter();
  for (const { holding, manifest } of items)
    if (holding) writer.add(Buffer.from(holding.attempt, 'hex'), 0, holding.positions, manifest?.streams);
  return writer.finish();
}

export function listHoldings(holdings: Buffer): InventoryItemInit[] {
  const items: InventoryItemInit[] = [];
  visitHoldings(holdings, (idAt, positions, streams) => {
    const attempt = holdings.toString('hex', idAt, idAt + ATTEMPT_BYTES);
    items.push({ holding: { attempt, positions }, manifest: streams && { streams } });
  });
  return items;
}
