import { hasCode } from '#common/errors';
import { listHoldings } from '#common/protocol/holdings';
import type { CommandReplyInit, Inventory, StreamLength } from '#common/protocol/messages';
import { parseObjectName } from '#common/remote/object-names';
import { visitManifests } from '../fetch/manifests.ts';
import { Column, EVERYTHING, type Storage } from '../storage/index.ts';

/** Tells the master what a copy holds. */
export async function takeInventory(
  storage: Storage,
  { key, sync, scrub, packed }: Inventory,
): Promise<CommandReplyInit> {
  const isObject = parseObjectName(key?.store ?? '') !== undefined;
  const copy = await storage.open(key).catch((error: unknown) => {
    if (!isObject || !hasCode(error, 'NOT_FOUND')) throw error;
  });
  // An object that is gone from a store that works will not come back.
  if (!copy) return { holdings: new Uint8Array(0) };
  if (sync && !isObject) await storage.sync(copy);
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
