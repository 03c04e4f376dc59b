import { getOrAdd } from '#common/collections';
import { IntervalSet } from '#common/protocol/interval-set';
import type { InventoryItem, StreamLength } from '#common/protocol/messages';

/** What one copy of a range holds. */
export interface CopyInventory {
  readonly epoch: number;
  readonly streams: readonly InventoryItem[];
}

/**
 * The attempts that cannot be read in full from these copies of one range: no copy has the manifest, or the
 * copies of some epoch do not add up to the stream length that it names.
 */
export function findMissing(attempts: Iterable<string>, copies: readonly CopyInventory[]): string[] {
  const lengths = new Map<string, readonly StreamLength[]>();
  const held = new Map<string, IntervalSet>();
  for (const { epoch, streams } of copies) {
    for (const { holding, manifest } of streams) {
      if (!holding) continue;
      if (manifest) lengths.set(holding.attempt, manifest.streams);
      getOrAdd(held, `${holding.attempt}/${epoch}`, () => new IntervalSet()).addAll(holding.positions);
    }
  }
  return [...attempts].filter(
    (attempt) =>
      !lengths
        .get(attempt)
        ?.every(({ epoch, length }) => (held.get(`${attempt}/${epoch}`)?.prefix ?? 0) >= length),
  );
}
