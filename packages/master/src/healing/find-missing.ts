import { getOrAdd, groupBy } from '#common/collections';
import type { AttemptIds } from '#common/protocol/attempt-ids';
import { visitHoldings } from '#common/protocol/holdings';
import { IntervalSet } from '#common/protocol/interval-set';

/** What one copy of a range holds. */
export interface CopyInventory {
  readonly epoch: number;
  readonly holdings: Uint8Array;
}

/**
 * The attempts that cannot be read in full from these copies of one range: no copy has the manifest, or the
 * copies of some epoch do not add up to the stream length that it names.
 */
export function findMissing(attempts: AttemptIds, copies: readonly CopyInventory[]): string[] {
  const held = new Map(
    [...groupBy(copies, ({ epoch }) => epoch)].map(([epoch, own]) => [epoch, lengthsHeld(attempts, own)]),
  );
  const readable = new Uint8Array(attempts.size);
  for (const { holdings } of copies) {
    visitHoldings(holdings, (idAt, _, lengths) => {
      const index = lengths ? attempts.find(holdings, idAt) : -1;
      if (index < 0) return;
      readable[index] = Number(
        lengths!.every(({ epoch, length }) => (held.get(epoch)?.[index] ?? 0) >= length),
      );
    });
  }
  const missing = [];
  // An attempt that is listed twice is found at its later index.
  for (let index = 0; index < attempts.size; index++)
    if (!readable[attempts.findFrom(attempts, index)]) missing.push(attempts.hex(index));
  return missing;
}

/** Gives, for each attempt, how many positions from 0 on these copies hold together. */
function lengthsHeld(attempts: AttemptIds, copies: readonly CopyInventory[]): Uint32Array {
  const lengths = new Uint32Array(attempts.size);
  const afterHoles = new Map<number, IntervalSet>();
  for (const { holdings } of copies) {
    visitHoldings(holdings, (idAt, positions) => {
      const index = attempts.find(holdings, idAt);
      for (const { from, to } of index < 0 ? [] : positions) {
        if (from <= lengths[index]!) lengths[index] = Math.max(lengths[index]!, to);
        else getOrAdd(afterHoles, index, () => new IntervalSet()).add(from, to);
      }
    });
  }
  for (const [index, positions] of afterHoles) {
    positions.add(0, lengths[index]);
    lengths[index] = positions.prefix;
  }
  return lengths;
}
