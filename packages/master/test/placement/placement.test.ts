import fc from 'fast-check';
import { expect, it } from 'vitest';
import { MAX_PARTITIONS, MAX_RANGE_PARTITIONS, MAX_RANGES } from '#common/protocol/limits';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import {
  type Candidate,
  Placement,
  rangeSizeFor,
  type PlacementRequest,
} from '../../src/placement/placement.ts';

/** Each store has a worker of its own, unless it names one. */
function placementOf(stores: Partial<Candidate>[]): Placement {
  const idle = {
    slots: 512,
    slotsUsed: 0,
    workerSlotsLeft: Infinity,
    kind: '',
    freeBytes: 1e12,
    storedBytes: 0,
    writeSpeed: 0,
    load: 0,
    host: '',
    hostId: '',
    rack: '',
    tags: [],
    incarnation: '',
    unreachable: new Map(),
  };
  const candidates = stores.map((store, at) => ({ store: `s${at}`, worker: `w${at}`, ...idle, ...store }));
  return new Placement(candidates, () => 0);
}

function deal(placement: Placement, locations: number, wish: Partial<PlacementRequest> = {}): Candidate[][] {
  return Array.from({ length: locations }, () => placement.choose({ copies: 1, slots: 1, ...wish }));
}

const workersOf = (chosen: Candidate[]): string[] => chosen.map(({ worker }) => worker);

it.each([
  ['slots', { slots: 256 }],
  ['free slots', { slotsUsed: 512 }],
  ['free space', { freeBytes: 5e11 }],
  ['idleness', { load: 1 }],
])('gives half as much to a store that has less in %s', (_, weaker) => {
  const dealt = workersOf(deal(placementOf([{}, weaker]), 300).flat());
  expect(dealt.filter((worker) => worker === 'w1')).toHaveLength(100);
});

it('shares the role of first copy among equals', () => {
  const firsts = deal(placementOf([{}, {}]), 8, { copies: 2 }).map((chosen) => chosen[0]!.worker);
  expect(firsts.filter((worker) => worker === 'w0')).toHaveLength(4);
});

it('puts copies on different workers, and on avoided ones only for want of others', () => {
  const worker = below(4).map((number) => `w${number}`);
  const load = below(11).map((tenths) => tenths / 10);
  const store = fc.record({ worker, load, slots: below(1000), slotsUsed: below(5000), freeBytes: fc.nat() });
  const property = fc.property(listOf(store, 8), listOf(worker, 3), (stores, avoided) => {
    const workers = [...new Set(stores.map((one) => one.worker))];
    const trusted = (some: string[]): number => some.filter((one) => !avoided.includes(one)).length;
    for (const chosen of deal(placementOf(stores), 5, { copies: 2, avoid: new Set(avoided) }).map(
      workersOf,
    )) {
      expect([chosen.length, new Set(chosen).size]).toEqual(Array(2).fill(Math.min(2, workers.length)));
      expect(trusted(chosen)).toBe(Math.min(2, trusted(workers)));
    }
  });
  fc.assert(property, SEEDED);
});

it("keeps to a hard cap over all of a worker's stores, though a weight may be exceeded", () => {
  const capped = { worker: 'capped', workerSlotsLeft: 35 };
  expect(deal(placementOf([capped, capped]), 10, { slots: 10 }).flat()).toHaveLength(3);
  expect(deal(placementOf([{ slots: 35 }]), 10, { slots: 10 }).flat()).toHaveLength(10);
});

it('never uses an excluded store', () => {
  const wish = { copies: 2, slots: 1, excludes: ({ store }: Candidate) => store === 's0' };
  expect(workersOf(placementOf([{}, {}]).choose(wish))).toEqual(['w1']);
});

it('cuts any shuffle into ranges within the limits', () => {
  const property = fc.property(
    fc.integer({ min: 1, max: MAX_PARTITIONS }),
    below(2000),
    (partitions, stores) => {
      const size = rangeSizeFor(partitions, stores);
      expect(size).toBeLessThanOrEqual(MAX_RANGE_PARTITIONS);
      expect(Math.ceil(partitions / size)).toBeLessThanOrEqual(MAX_RANGES);
    },
  );
  fc.assert(property, { ...SEEDED, examples: [[MAX_PARTITIONS, 0]] });
});

it('gives a shuffle a range for each of thousands of stores, unless it has too few maps to fill them', () => {
  const ranges = (maps?: number): number => 160_000 / rangeSizeFor(160_000, 8000, maps);
  expect([ranges(), ranges(2000), ranges(3)]).toEqual([8000, 2000, 256]);
});

it('puts a second copy as far from the first as it can, and the first where it is wished', () => {
  const sites = ['a1 a', 'a1 a', 'a2 a', 'b1 b']
    .map((site) => site.split(' '))
    .map(([hostId, rack]) => ({ hostId, host: hostId, rack }));
  const wish = { copies: 2, hintDistance: ({ hostId }: { hostId: string }) => Number(hostId !== 'a1') };
  const pairs = (count: number): Set<string> =>
    new Set(
      deal(placementOf(sites.slice(0, count)), 8, wish).map((chosen) =>
        chosen.map(({ hostId }) => hostId).join(),
      ),
    );
  expect([pairs(4), pairs(3), pairs(2)]).toEqual([
    new Set(['a1,b1']),
    new Set(['a1,a2']),
    new Set(['a1,a1']),
  ]);
});
