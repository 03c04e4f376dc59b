import type { HeavyKey } from './messages.ts';

/** A map reports this many keys at most. */
export const MAX_MAP_KEYS = 16;
/** A partition is listed with this many of the maps that feed it. */
export const MAX_FEEDS = 5;
const MAX_KEY_CHARACTERS = 100;
/** A table that has twice this many keys forgets the lighter half. */
const KEYS_KEPT = 256;

/** Cuts a key to what is reported of it, as well-formed text. */
export function shortKey(text: string): string {
  const short = text.length > MAX_KEY_CHARACTERS ? `${text.slice(0, MAX_KEY_CHARACTERS - 1)}…` : text;
  // The copy also lets go of a long key, which a slice would keep alive.
  return Buffer.from(short).toString();
}

export function heaviestFirst(keys: Iterable<HeavyKey>, count: number): HeavyKey[] {
  return [...keys].sort((a, b) => b.records - a.records).slice(0, count);
}

/** Adds estimates to a table of bounded size. */
export function addHeavyKeys(table: Map<string, HeavyKey>, more: readonly HeavyKey[]): void {
  for (const { partition, key, records } of more) {
    const name = `${partition} ${key}`;
    table.set(name, { partition, key, records: records + (table.get(name)?.records ?? 0) });
  }
  if (table.size < 2 * KEYS_KEPT) return;
  const kept = new Set(heaviestFirst(table.values(), KEYS_KEPT));
  for (const [name, one] of table) if (!kept.has(one)) table.delete(name);
}
