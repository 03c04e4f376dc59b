import { expect, it } from 'vitest';
import { type Candidate, Placement, type PlacementRequest } from '../../src/placement/placement.ts';

const HDD = { kind: 'hdd' };
const SSD = { kind: 'ssd', freeBytes: 1e9 };

/** How many copies each store is dealt. Each has a worker and a host of its own, unless it names them. */
function dealt(
  stores: Partial<Candidate>[],
  locations: number,
  wish: Partial<PlacementRequest> = {},
): number[] {
  const candidates = stores.map((store, at) => ({
    ...{ store: String(at), worker: `w${at}`, host: `h${at}`, hostId: `h${at}`, rack: '', tags: [] },
    ...{ slots: 512, slotsUsed: 0, workerSlotsLeft: Infinity, incarnation: '', unreachable: new Map() },
    ...{ kind: '', freeBytes: 1e12, storedBytes: 0, writeSpeed: 0, load: 0, ...store },
  }));
  const placement = new Placement(candidates, () => 0);
  const counts = stores.map(() => 0);
  for (let location = 0; location < locations; location++)
    for (const { store } of placement.choose({ copies: 1, slots: 1, ...wish })) counts[Number(store)]!++;
  return counts;
}

it('prefers each faster kind, though it is smaller', () => {
  expect(dealt([HDD, SSD], 8)).toEqual([0, 8]);
  expect(dealt([HDD, SSD, { kind: 'memory', freeBytes: 1e8 }], 111)).toEqual([1, 10, 100]);
});

it('gives one SSD among fifty HDDs a sixth', () => {
  expect(dealt([SSD, ...Array<typeof HDD>(50).fill(HDD)], 600)[0]).toBe(100);
});

it('turns from a fast store before it is full, or when its flushes fall behind', () => {
  const shareAt = (full: number): number =>
    dealt([{ ...SSD, storedBytes: full * 1e9, freeBytes: (1 - full) * 1e9 }, HDD], 100)[0]!;
  expect([0.5, 0.87, 0.9].map(shareAt)).toEqual([91, 50, 1]);
  expect(dealt([{ ...SSD, load: 1 }, HDD], 100)).toEqual([0, 100]);
});

it.each([
  [
    ['hdd', 'hdd', ''],
    [100, 100, 100],
  ],
  [
    ['ssd', 'ssd', ''],
    [100, 100, 100],
  ],
  [
    ['ssd', '', 'hdd'],
    [100, 100, 10],
  ],
])('counts an unknown disk as the best of %j', (kinds, counts) => {
  expect(
    dealt(
      kinds.map((kind) => ({ kind })),
      counts[0]! + counts[1]! + counts[2]!,
    ),
  ).toEqual(counts);
});

it('gives a slow store less, within bounds, and ignores speeds that are close or unknown', () => {
  const stores = [900, 900, 900, 900, 300, 0, 150, 1].map((writeSpeed) => ({ writeSpeed }));
  expect(dealt(stores, 675)).toEqual([100, 100, 100, 100, 100, 100, 50, 25]);
});

it('puts safety and hints before the kind', () => {
  const twins = [SSD, SSD].map((store) => ({ ...store, host: 'one', hostId: 'one' }));
  expect(dealt([...twins, HDD], 8, { copies: 2 })).toEqual([4, 4, 8]);
  expect(dealt([SSD, HDD], 8, { avoid: new Set(['w0']) })).toEqual([0, 8]);
  expect(dealt([SSD, HDD], 8, { hintDistance: ({ host }) => Number(host !== 'h1') })).toEqual([0, 8]);
});
