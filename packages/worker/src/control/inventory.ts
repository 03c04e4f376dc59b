import { listHoldings } from '#common/protocol/holdings';
import type { CommandReplyInit, Inventory, StreamLength } from '#common/protocol/messages';
import { visitManifests } from '../fetch/manifests.ts';
import { Column, EVERYTHING, type Storage } from '../storage/index.ts';

/** Tells the master what a copy holds. */
export async function takeInventory(
  storage: Storage,
  { key, sync, scrub, packed }: Inventory,
): Promise<CommandReplyInit> {
  const copy = storage.get(key);
  if (sync) await storage.sync(copy);
  if (scrub || copy.unchecked) await storage.scrub(copy);
  const lengths = new ManifestLengths();
  await visitManifests(storage, copy, EVERYTHING, (attempt, { streams }) => lengths.set(attempt, streams));
  const holdings = copy.holdings((attempt) => lengths.get(attempt));
  return packed ? { holdings } : { inventory: listHoldings(holdings) };
}

/** Keeps the stream lengths of each attempt's manifest, with no object for an attempt. */
class ManifestLengths {
  /** An attempt's numbers start here, plus one: how many streams it has, and the epoch and length of each. */
  readonly #starts = new Column();
  readonly #numbers = new Column();
  #end = 0;

  set(attempt: number, streams: readonly StreamLength[]): void {
    this.#starts.set(attempt, this.#end + 1);
    for (const number of [streams.length, ...streams.flatMap(({ epoch, length }) => [epoch, length])])
      this.#numbers.set(this.#end++, number);
  }

  get(attempt: number): StreamLength[] | undefined {
    let at = this.#starts.get(attempt) - 1;
    const next = (): number => this.#numbers.get(at++);
    return at < 0 ? undefined : Array.from({ length: next() }, () => ({ epoch: next(), length: next() }));
  }
}
