/**
 * - sound: it can stay.
 * - troubled: its directory has failed, or is too full to take what it holds in memory. It should be replaced.
 * - crowded: it shares a host or a rack with the other copy, and a better place can be had. It should be replaced.
 * - leaving: its worker is being decommissioned. It must go.
 * - away: its worker or its thread is unreachable, but not lost.
 * - lost: its worker is lost.
 */
export type CopyCondition = 'sound' | 'troubled' | 'crowded' | 'leaving' | 'away' | 'lost';

export interface RepairNeed {
  readonly copies: readonly { readonly store: string; readonly condition: CopyCondition }[];
  readonly uneven: boolean;
  readonly wanted: number;
  readonly minCopies: number;
  /** A worker may leave at the cost of a copy. */
  readonly forced?: boolean;
}

export interface RepairPlan {
  /** The copies to read. */
  readonly sources: readonly string[];
  /** The copies to fill from them. */
  readonly fill: readonly string[];
  /** The list afterwards. */
  readonly stores: string[];
}

/** What to do for a location, or why nothing can be done now. `choose` finds up to so many new stores. */
export function planRepair(
  { copies, uneven, wanted, minCopies, forced }: RepairNeed,
  choose: (count: number, keeping: readonly string[]) => string[],
): RepairPlan | string {
  const having = (...conditions: CopyCondition[]): string[] =>
    copies.filter(({ condition }) => conditions.includes(condition)).map(({ store }) => store);
  // It may hold what the others lack, and will most likely be back.
  if (having('away').length > 0) return 'a worker with another copy is unreachable';
  const sources = having('sound', 'troubled', 'crowded', 'leaving');
  if (sources.length === 0) return 'no copy is left';

  const sound = having('sound');
  const targets = sound.length < wanted ? choose(wanted - sound.length, sound) : [];
  const stores = [...sound, ...targets];
  const leaving = having('leaving').length > 0;
  const level = uneven && sources.length > 1;
  if (leaving && !forced && stores.length >= minCopies && stores.length < Math.min(wanted, sources.length)) {
    // While the worker waits to leave, its copies must be as complete as any other.
    const staying = having('sound', 'leaving');
    if (level && staying.length === copies.length) return { sources, fill: staying, stores: staying };
    return 'its data would be left with one copy: start another worker, or force the decommission';
  }
  if (stores.length < (leaving ? minCopies : 1) || (targets.length === 0 && !leaving && !level)) {
    return 'no other worker can take a copy';
  }
  // A copy on a failed directory may come back, so it stays until it has a replacement.
  if (!leaving && stores.length < wanted && having('troubled').length > 0) {
    if (targets.length === 0) return 'a directory with another copy is out of service';
    stores.push(having('troubled')[0]!);
  }
  return { sources, fill: level || leaving ? [...sound, ...targets] : targets, stores };
}
