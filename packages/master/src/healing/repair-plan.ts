/**
 * - sound: it can stay.
 * - troubled: its directory has failed, or is too full to take what it holds in memory. It should be replaced.
 * - crowded: it shares a host or a rack with the other copy, and a better place can be had. It should be replaced.
 * - leaving: its worker is being decommissioned. It must go.
 * - stopping: its worker is about to exit, and may return.
 * - away: its worker or its thread is unreachable, but not lost.
 * - lost: its worker is lost.
 */
export type CopyCondition = 'sound' | 'troubled' | 'crowded' | 'leaving' | 'stopping' | 'away' | 'lost';

export interface RepairNeed {
  readonly copies: readonly { readonly store: string; condition: CopyCondition }[];
  readonly uneven: boolean;
  /** An object is one more source. */
  readonly hasObject?: boolean;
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
  /** They may still differ then. */
  readonly uneven?: boolean | undefined;
}

/** Finds up to so many new stores. */
type Choose = (count: number, keeping: readonly string[]) => string[];

function storesIn({ copies }: RepairNeed, ...conditions: CopyCondition[]): string[] {
  return copies.filter(({ condition }) => conditions.includes(condition)).map(({ store }) => store);
}

/** The least that gets all of a location to a worker that stays. Those that may return stay on its list. */
export function planSecuring(need: RepairNeed, choose: Choose): RepairPlan | string {
  const having = storesIn.bind(null, need);
  const sources = having('sound', 'troubled', 'leaving', 'stopping');
  if (sources.length === 0) return 'no copy can be read';
  const staying = having('sound');
  const safe = staying.length > 0 ? staying : choose(1, []);
  if (safe.length === 0) {
    // One copy can then stand for all in the object store.
    const canLevel = need.uneven && sources.length > 1 && having('away').length === 0;
    return canLevel ? { sources, fill: sources, stores: sources } : 'no worker that stays can take a copy';
  }
  const stores = [...safe, ...having('troubled', 'stopping', 'away')];
  if (safe.length < need.wanted || need.uneven) stores.push(...having('leaving'));
  return { sources, fill: safe, stores, uneven: need.uneven && (stores.length > 1 || need.hasObject) };
}

/** What to do for a location, or why nothing can be done now. */
export function planRepair(need: RepairNeed, choose: Choose): RepairPlan | string {
  const { copies, uneven, wanted, minCopies, forced } = need;
  const having = storesIn.bind(null, need);
  // It may hold what the others lack, and will most likely be back.
  if (having('away').length > 0) return 'a worker with another copy is unreachable';
  if (having('stopping').length > 0) return 'a worker with another copy is stopping';
  const sources = having('sound', 'troubled', 'crowded', 'leaving');
  if (sources.length === 0) return 'no copy is left';

  const sound = having('sound').slice(0, wanted);
  const hasSurplus = sound.length === wanted && copies.length > wanted;
  const targets = sound.length < wanted ? choose(wanted - sound.length, sound) : [];
  const stores = [...sound, ...targets];
  const leaving = having('leaving').length > 0;
  const level = uneven && (sources.length > 1 || need.hasObject === true);
  if (leaving && !forced && stores.length >= minCopies && stores.length < Math.min(wanted, sources.length)) {
    // While the worker waits to leave, its copies must be as complete as any other.
    const staying = having('sound', 'leaving');
    if (level && staying.length === copies.length) return { sources, fill: staying, stores: staying };
    return 'its data would be left with one copy: start another worker, or force the decommission';
  }
  if (
    stores.length < (leaving ? minCopies : 1) ||
    (targets.length === 0 && !leaving && !level && !hasSurplus)
  ) {
    return 'no other worker can take a copy';
  }
  // A copy on a failed directory may come back, so it stays until it has a replacement.
  if (!leaving && stores.length < wanted && having('troubled').length > 0) {
    if (targets.length === 0) return 'a directory with another copy is out of service';
    stores.push(having('troubled')[0]!);
  }
  return { sources, fill: level || leaving || hasSurplus ? [...sound, ...targets] : targets, stores };
}
