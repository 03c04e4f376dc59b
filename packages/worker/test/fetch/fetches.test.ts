import { expect, it, vi } from 'vitest';
import { MANIFEST_PARTITION } from '#common/protocol/batch';
import { digestOf } from '#common/protocol/ids';
import { decode, encode, type FetchInit, type ManifestQueryInit } from '#common/protocol/messages';
import { packBatch } from '../../../../test/wire/batches.ts';
import { Fetches, type FetchPlan } from '../../src/fetch/fetches.ts';
import { attemptOf, batchOf, KEY, onStorage, PARTITIONS, type Rig } from '../rig.ts';

function about(maps: number[]) {
  const attempts = Buffer.from(maps.map((map) => attemptOf(map)).join(''), 'hex');
  return { key: KEY, partitions: PARTITIONS, attempts: { digest: digestOf(attempts), attempts } };
}

function fetchesOn({ clock, storage, read }: Rig, chunkBytes = 4096) {
  const fetches = new Fetches(clock, storage, chunkBytes);
  const pieces = async (plan: FetchPlan): Promise<string[][]> => [
    await read(plan.batches),
    ...(plan.rest ? await pieces(await plan.rest()) : []),
  ];
  return {
    fetches,
    fetch: async (request: FetchInit) =>
      pieces(await fetches.fetch(decode('Fetch', encode('Fetch', request)))),
    query: (request: ManifestQueryInit) =>
      fetches.manifests(decode('ManifestQuery', encode('ManifestQuery', request))),
  };
}

function manifestOf(map: number, partitions: number[], batches: number[]): Buffer {
  const raw = Buffer.from(
    encode('Manifest', { partitions, batches, records: batches, bytes: batches.map((n) => n * 10) }),
  );
  return packBatch({
    attempt: attemptOf(map),
    map,
    partition: MANIFEST_PARTITION,
    number: 0,
    records: 0,
    flags: 0,
    raw,
  });
}

it(
  'gives the wanted attempts by partition, and resumes only the first partition',
  onStorage(async (rig) => {
    await rig.append([batchOf(0, 3), batchOf(0, 2), batchOf(0, 2, 1)]);
    await rig.append([batchOf(1, 2)]);
    await rig.storage.sync(rig.copy);
    await rig.append([batchOf(2, 2)]);
    const request = {
      ...about([0, 2]),
      partitions: { from: 2, to: 4 },
      startAttempts: [0],
      startNumbers: [1],
    };
    expect(await fetchesOn(rig).fetch(request)).toEqual([['0/2/1', '2/2/0', '0/3/0']]);
  }),
);

it(
  'plans a long span piece by piece',
  onStorage(async (rig) => {
    await rig.append([7, 6, 5, 4, 3, 2, 1, 0].map((partition) => batchOf(0, partition)));
    expect(await fetchesOn(rig, 25).fetch(about([0]))).toEqual([
      ['0/0/0', '0/1/0', '0/2/0', '0/3/0'],
      ['0/4/0', '0/5/0', '0/6/0', '0/7/0'],
    ]);
  }),
);

it.each([3, 600])('covers only the attempts whose manifests it has, in a set of %d', (size) =>
  onStorage(async (rig) => {
    await rig.append([batchOf(0, 1), manifestOf(0, [1, 6], [1, 4])]);
    await rig.append([batchOf(1, 1)]);
    await rig.append([manifestOf(2, [6], [2])]);
    const { query } = fetchesOn(rig);
    const request = about([...Array(size).keys()]);
    expect(await query({ ...request, skip: [{ from: 2, to: 3 }] })).toEqual({
      covered: [{ from: 0, to: 1 }],
      to: 8,
      partitions: [1, 6],
      attempts: [0, 0],
      batches: [1, 4],
    });
    expect(await query({ ...request, sizes: true })).toMatchObject({ sizes: [0, 10, 0, 0, 0, 0, 60, 0] });
  })(),
);

it(
  'answers for a manifest that comes after the first read, and no longer for a discarded one',
  onStorage(async (rig) => {
    const { query } = fetchesOn(rig);
    await rig.append([manifestOf(0, [1], [1])]);
    expect(await query(about([0, 1]))).toMatchObject({ covered: [{ from: 0, to: 1 }], attempts: [0] });
    await rig.append([manifestOf(1, [1], [1])]);
    expect(await query(about([0, 1]))).toMatchObject({ covered: [{ from: 0, to: 2 }], attempts: [0, 1] });
    rig.storage.discard(KEY.shuffle, Buffer.from(attemptOf(0), 'hex'));
    expect(await query(about([0, 1]))).toMatchObject({ covered: [{ from: 1, to: 2 }], attempts: [1] });
  }),
);

it(
  'answers for the winners though a loser is discarded while the manifests are read',
  onStorage(async (rig) => {
    const { storage } = rig;
    for (const map of [0, 1]) await rig.append([manifestOf(map, [1], [1])]);
    const plan = storage.plan.bind(storage);
    // The first plan only measures the manifests.
    const planned = vi
      .spyOn(storage, 'plan')
      .mockImplementationOnce(plan)
      .mockImplementationOnce((...request) =>
        plan(...request).finally(() => storage.discard(KEY.shuffle, Buffer.from(attemptOf(1), 'hex'))),
      );
    expect(await fetchesOn(rig).query(about([0]))).toMatchObject({ attempts: [0], batches: [1] });
    expect(planned).toHaveBeenCalledTimes(2);
  }),
);

it(
  'lets other work run between the requests of a crowd',
  onStorage(async (rig) => {
    await rig.append([batchOf(0, 1)]);
    const { query } = fetchesOn(rig);
    let answered = 0;
    const crowd = Array.from({ length: 40 }, () => query(about([0])).then(() => answered++));
    await new Promise<void>((resolve) => rig.clock.nextTurn(resolve));
    expect(answered).toBeLessThanOrEqual(4);
    await Promise.all(crowd);
    expect(answered).toBe(40);
  }),
);

it(
  'finds the slice of one map among many, in blocks and in the pool',
  onStorage(async (rig) => {
    for (let map = 0; map < 300; map++) await rig.append([batchOf(map, 1), batchOf(map, 4)]);
    const { fetch } = fetchesOn(rig);
    for (const map of [0, 150, 299])
      expect((await fetch(about([map]))).flat()).toEqual([`${map}/1/0`, `${map}/4/0`]);
  }),
);

it(
  'exports what the caller lacks, but only from a sealed copy',
  onStorage(async (rig) => {
    await rig.append([batchOf(0, 0), batchOf(0, 1), batchOf(0, 2)]);
    const { fetches } = fetchesOn(rig);
    const request = {
      cursor: 1,
      holdings: Buffer.alloc(0),
      key: KEY,
      held: [{ attempt: attemptOf(0), positions: [{ from: 1, to: 2 }] }],
    };
    await expect(fetches.export(request)).rejects.toMatchObject({ code: 'CONFLICT' });
    rig.storage.seal(rig.copy);
    expect(await rig.read((await fetches.export(request)).batches)).toEqual(['0/0/0', '0/2/0']);
  }),
);

it(
  'never takes an absent copy, or an unknown set, for an empty one',
  onStorage(async (rig) => {
    const { fetch } = fetchesOn(rig);
    await expect(fetch({ ...about([0]), key: { ...KEY, epoch: 2 } })).rejects.toMatchObject({
      code: 'NOT_FOUND',
    });
    await expect(fetch({ ...about([0]), attempts: { digest: 'unknown' } })).rejects.toMatchObject({
      code: 'CONFLICT',
    });
  }),
);
