import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ShoalError } from '#common/errors';
import { partitionsOf } from '#common/protocol/ids';
import { decode } from '#common/protocol/messages';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import type { Catalog } from '../../src/state/catalog.ts';
import type { ShuffleState } from '../../src/state/entities.ts';
import { systemClock } from '#common/runtime/clock';
import { loadCatalog } from '../../src/state/load-catalog.ts';
import type { Change, KeyValueStore } from '../../src/store/key-value-store.ts';

const STORES = ['a', 'b', 'c'];

/** A catalog whose changes go straight into `records`. */
function load(records: Map<string, Uint8Array>, cluster = 'default'): Promise<Catalog> {
  const sorted = [...records].sort(([a], [b]) => (a < b ? -1 : 1));
  const store = { entries: () => sorted } as unknown as KeyValueStore;
  const emit = ({ key, value }: Change): unknown => (value ? records.set(key, value) : records.delete(key));
  const random = { hex: (bytes: number) => 'ab'.repeat(bytes), fraction: () => 0 };
  return loadCatalog(store, { cluster, storeName: 'the store', random, clock: systemClock, emit });
}

function pickOf<T>(items: Iterable<T>, pick: number): T | undefined {
  const list = [...items];
  return list[pick % list.length];
}

function createShuffle(catalog: Catalog, pick: number): ShuffleState {
  const application = catalog.joinApplication(
    {
      user: `u${pick % 2}`,
      id: `job/${pick % 3}`,
      name: 'name',
      ttlMs: pick % 2,
      origin: pick % 5 ? { engine: 'e', id: `${pick}`, user: '' } : null,
    },
    (key) => `secret of ${key}`,
  ).record.key;
  const token = `token ${catalog.state.issued}`;
  const name = pick % 2 ? token : undefined;
  const shape = {
    application,
    name,
    partitions: 5,
    rangeSize: 3,
    copies: 2,
    minCopies: 1,
    codec: 1,
    affinity: null,
  };
  return catalog.createShuffle(shape, {
    token,
    maps: pick % 3 ? 2 : undefined,
    origin: pick % 4 ? { stage: `${pick}`, callSite: 'a.py:1' } : null,
  });
}

type Step = (catalog: Catalog, shuffle: ShuffleState, pick: number) => unknown;

const commit: Step = (catalog, shuffle, pick) => {
  const request = {
    map: pick % 2,
    attempt: `${pick}`,
    fingerprint: `${pick % 3}`,
    allowChange: pick % 5 > 0,
  };
  catalog.commit(shuffle, { shuffle: shuffle.shape.id, ...request });
};
const addLocation: Step = (catalog, shuffle, pick) =>
  catalog.addLocation(shuffle, pick % 2, STORES.toSpliced(pick % 3, 1));

const STEPS: Step[] = [
  ...[commit, commit, commit, addLocation, addLocation, addLocation],
  (catalog, _, pick) => createShuffle(catalog, pick),
  (catalog, shuffle, pick) => catalog.sealShuffle(shuffle, 2 + (pick % 2)),
  (catalog, { application }, pick) =>
    catalog.setFallbacks(application, { unreachable: pick, noCapacity: 1, overLimit: 0 }),
  (catalog, shuffle, pick) => catalog.setProgress(shuffle, 1 + (pick % 2)),
  (catalog, shuffle, pick) => {
    const winner = pickOf(shuffle.winners.entries, pick);
    if (winner) catalog.declareLost(shuffle, winner);
  },
  (catalog, shuffle, pick) => {
    const location = pickOf(shuffle.locations.flat(), pick);
    const change = pickOf([{ sealed: true }, { uneven: true }, { stores: ['c'] }], pick >> 2)!;
    if (location) catalog.updateLocation(location, change);
  },
  (catalog, shuffle, pick) => {
    if (pick % 4 === 0) catalog.deleteShuffle(shuffle);
    if (shuffle.application.shuffles.size === 0) catalog.deleteApplication(shuffle.application);
  },
  (catalog, _, pick) => {
    const registration = {
      ...decode('Registration', Buffer.alloc(0)),
      worker: `${pick % 2}`,
      pushPort: pick,
    };
    if (pick % 3 === 0) catalog.removeWorker(registration.worker);
    else catalog.putWorker({ registration, leaving: pick % 3 === 1 });
  },
];
const history = listOf(fc.tuple(below(STEPS.length), below(1000)), 80);

function play(catalog: Catalog, steps: [number, number][]): void {
  for (const [step, pick] of steps) {
    try {
      STEPS[step]!(
        catalog,
        pickOf(catalog.shuffles.values(), pick >> 4) ?? createShuffle(catalog, pick),
        pick,
      );
    } catch (error) {
      if (!(error instanceof ShoalError)) throw error;
    }
  }
}

/** All that must outlast a restart. */
function snapshot({ state, workers, applications, shuffles, copies }: Catalog): object {
  const byKey = <T>(map: Map<string, T>, show: (value: T) => unknown): object =>
    Object.fromEntries([...map].map(([key, value]) => [key, show(value)]));
  return {
    state: { ...state, starts: 0 },
    workers: byKey(workers, (worker) => worker),
    applications: byKey(applications, ({ record, named, tokens }) => [
      record,
      ...[named, tokens].map((map) => byKey(map, ({ shape }) => shape.id)),
    ]),
    shuffles: byKey(shuffles, ({ shape, origin, maps, generation, finishedMaps, winners, locations }) => [
      ...[shape, origin, maps, generation, finishedMaps, winners.entries, winners.committed],
      locations.flat().map((location) => ({ ...location, shuffle: undefined, opening: undefined })),
    ]),
    stores: STORES.map((store) => [copies.copiesOn(store), copies.slotsUsed(store)]),
  };
}

it('comes back the same from the changes that it emitted, with higher stamps', async () => {
  const property = fc.asyncProperty(history, history, async (...runs) => {
    const records = new Map<string, Uint8Array>();
    let catalog = await load(records);
    for (const steps of runs) {
      play(catalog, steps);
      const restored = await load(records);
      expect(snapshot(restored)).toEqual(snapshot(catalog));
      expect(restored.stamp()).toBeGreaterThan(catalog.stamp());
      catalog = restored;
    }
  });
  await fc.assert(property, { ...SEEDED, numRuns: 40 });
});

it('counts a slot for each open copy of a partition while maps are due, and keeps nothing deleted', async () => {
  const property = fc.asyncProperty(history, async (steps) => {
    const records = new Map<string, Uint8Array>();
    const catalog = await load(records);
    play(catalog, steps);
    const open = [...catalog.shuffles.values()]
      .filter(({ maps, winners, finishedMaps }) => winners.committed !== maps && finishedMaps !== maps)
      .flatMap(({ locations }) => locations.flat().filter(({ sealed }) => !sealed));
    for (const store of STORES) {
      const spans = open
        .filter(({ stores }) => stores.includes(store))
        .map(({ shuffle, range }) => partitionsOf(shuffle.shape, range));
      expect(catalog.copies.slotsUsed(store)).toBe(spans.reduce((sum, { from, to }) => sum + to - from, 0));
    }

    for (const shuffle of catalog.shuffles.values()) catalog.deleteShuffle(shuffle);
    for (const application of catalog.applications.values()) catalog.deleteApplication(application);
    for (const worker of catalog.workers.keys()) catalog.removeWorker(worker);
    expect([...records.keys()]).toEqual(['0-state']);
    expect(STORES.flatMap((store) => catalog.copies.locationsOn(store))).toEqual([]);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 60 });
});

it('restores more than nine epochs and log entries in their order', async () => {
  const records = new Map<string, Uint8Array>();
  const catalog = await load(records);
  const shuffle = createShuffle(catalog, 1);
  for (let round = 0; round < 12; round++) {
    addLocation(catalog, shuffle, 0);
    commit(catalog, shuffle, 2 + round * 10);
    catalog.declareLost(shuffle, shuffle.winners.standing()[0]!);
  }
  expect([shuffle.winners.entries.length, shuffle.generation]).toEqual([24, 11]);
  expect(snapshot(await load(records))).toEqual(snapshot(catalog));
});

it("refuses another cluster's store without writing to it", async () => {
  const records = new Map<string, Uint8Array>();
  await load(records, 'theirs');
  const before = new Map(records);
  await expect(load(records, 'ours')).rejects.toThrow('the store belongs to cluster "theirs"');
  expect(records).toEqual(before);
});
