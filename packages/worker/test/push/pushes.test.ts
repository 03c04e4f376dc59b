import { crc32 } from 'node:zlib';
import { expect, it, vi } from 'vitest';
import { bundleOf } from '#common/protocol/bundle';
import type { Endpoint, SectionResult } from '#common/protocol/messages';
import { deferred } from '#common/runtime/waiting';
import { Pushes } from '../../src/push/pushes.ts';
import type { Call } from '../../src/server/served-connection.ts';
import { Accounts } from '../../src/tenants/accounts.ts';
import { Pacer } from '../../src/tenants/pacer.ts';
import { attemptOf, batchOf, KEY, onStorage, PARTITIONS, type Rig } from '../rig.ts';

function pushesOn({ storage, clock, metrics }: Rig, forwarded = Promise.resolve<SectionResult[]>([])) {
  const forward = vi.fn(() => forwarded);
  const accounts = new Accounts({ storage, clock, report() {} });
  const pushes = new Pushes({
    storage,
    accounts,
    metrics,
    forwarder: { forward },
    pacer: new Pacer(clock),
    maxLocationBytes: () => 50_000,
  });
  /** Sends a push's message, and gives the step that sends its payload and awaits the outcome. */
  const begin = async (
    position: number,
    batches: Buffer[],
    { replica = false, bundled = false, damage = 0, map = 0 } = {},
  ) => {
    const whole = Buffer.concat(batches);
    const payload = bundled ? bundleOf(batches, whole.length) : whole;
    const bundleCrc = bundled ? crc32(payload) + damage : undefined;
    const outcome = deferred<string>();
    const reply = (_: string, { results }: { results: SectionResult[] }) =>
      outcome.resolve(results[0]!.outcome);
    const call = { head: { payloadBytes: payload.length }, reply, fail: outcome.reject } as unknown as Call;
    const sections = [{ ...KEY, position, sizeBytes: payload.length, bundleCrc }];
    const destination = await pushes.begin(
      { shuffle: KEY.shuffle, attempt: attemptOf(map), sections },
      call,
      replica,
    );
    const finish = () => {
      const [part] = destination.parts;
      if (typeof part === 'object') part.set(payload);
      destination.arrived();
      return outcome.promise;
    };
    return { finish, abandon: () => destination.abandoned!() };
  };
  return {
    forward,
    begin,
    push: async (...args: Parameters<typeof begin>) => (await begin(...args)).finish(),
  };
}

it(
  'keeps a batch that is sent twice once, and refuses a gap',
  onStorage(async (rig) => {
    const { push } = pushesOn(rig);
    const batches = [0, 1, 2, 3].map((number) => batchOf(0, 4, number));
    const outcomes = [
      await push(0, batches.slice(0, 2)),
      await push(3, batches.slice(3)),
      await push(1, batches.slice(1, 3)),
    ];
    expect(outcomes).toEqual(['STORED', 'GAP', 'STORED']);
    expect(await rig.read()).toEqual(['0/4/0', '0/4/1', '0/4/2']);
  }),
);

it(
  'takes bundled and whole batches as one stream, and checks a bundle as it would its batches',
  onStorage(async (rig, restart) => {
    const { push } = pushesOn(rig);
    const batches = [0, 1, 2, 3].map((number) => batchOf(0, 4, number));
    const bundled = true;
    expect(await push(0, batches.slice(0, 2))).toBe('STORED');
    expect(await push(1, batches.slice(1), { bundled, damage: 1 })).toBe('CORRUPT');
    await expect(push(2, [batchOf(0, PARTITIONS.to)], { bundled })).rejects.toThrow('is not in range 0');
    await expect(push(2, [batchOf(1, 0, 0, attemptOf(0))], { bundled })).rejects.toThrow('the same map');
    expect(await push(1, batches.slice(1), { bundled })).toBe('STORED');
    await rig.storage.sync(rig.copy);
    expect(await (await restart()).read()).toEqual(['0/4/0', '0/4/1', '0/4/2', '0/4/3']);
  }),
);

it(
  'is full while its index memory is, so that writers move on, until a shuffle goes',
  onStorage(
    async (rig) => {
      const { push } = pushesOn(rig);
      const begin = (map: number) => push(0, [batchOf(map, 0)], { map });
      for (const map of [0, 1, 2]) expect(await begin(map)).toBe('STORED');
      expect(await begin(3)).toBe('CLOSED');
      await rig.world.sleep(120_000);
      expect(rig.report()).toMatchObject({
        health: 'full',
        problem: expect.stringContaining('rss.worker.index.memory'),
      });
      rig.storage.dropShuffle(KEY.shuffle);
      await rig.world.sleep(2000);
      rig.storage.assign(KEY, PARTITIONS, { peer: null, second: false });
      expect(await begin(3)).toBe('STORED');
    },
    { 'worker.index.memory': 200 },
  ),
);

it(
  'acknowledges nothing whose copy was sealed while its bytes arrived',
  onStorage(async (rig) => {
    const arriving = await pushesOn(rig).begin(0, [batchOf(0, 0)]);
    rig.storage.seal(rig.copy);
    expect(await arriving.finish()).toBe('CLOSED');
    expect([await rig.read(), rig.report().poolUsedBytes]).toEqual([[], 0]);
  }),
);

it(
  'keeps nothing of a push that is damaged, misplaced, abandoned or meant for a second copy',
  onStorage(async (rig) => {
    const { push, begin } = pushesOn(rig);
    expect(await push(0, [batchOf(0, 0), batchOf(0, 1).fill(1, 60)])).toBe('CORRUPT');
    await expect(push(0, [batchOf(0, 0), batchOf(0, PARTITIONS.to)])).rejects.toThrow('is not in range 0');
    (await begin(0, [batchOf(0, 0)])).abandon();
    expect(await push(0, [batchOf(0, 0)], { replica: true })).toBe('CLOSED');
    expect([await rig.read(), rig.report().poolUsedBytes]).toEqual([[], 0]);
  }),
);

it(
  "answers only when the second copy has, and with that one's outcome",
  onStorage(async (rig) => {
    const second = deferred<SectionResult[]>();
    const { push, forward } = pushesOn(rig, second.promise);
    rig.storage.assign(KEY, PARTITIONS, {
      peer: { store: 'other', incarnation: 'x' } as Endpoint,
      second: false,
    });
    const outcome = push(0, [batchOf(0, 0)]);
    expect(await Promise.race([outcome, rig.world.sleep(1000)])).toBeUndefined();
    expect(forward.mock.calls).toMatchObject([[{}, { sections: [{ store: 'other' }] }, [batchOf(0, 0)]]]);
    second.resolve([{ outcome: 'PEER_FAILED', detail: '' }]);
    expect(await outcome).toBe('PEER_FAILED');
  }),
);

it(
  'waits for a flush to make room, and says busy when none comes',
  onStorage(async (rig) => {
    const { push } = pushesOn(rig);
    const fill = (round: number) =>
      push(
        round * 60,
        Array.from({ length: 60 }, (_, at) => batchOf(0, 0, round * 60 + at)),
      );
    for (let round = 0; round < 5; round++) expect(await fill(round)).toBe('STORED');
    await rig.storage.sync(rig.copy);
    rig.volume.writeDelayMs = 5000;
    let [round, outcome] = [5, 'STORED'];
    while (outcome === 'STORED' && round < 8) outcome = await fill(round++);
    expect(outcome).toBe('BUSY');
    rig.volume.writeDelayMs = 0;
    await rig.storage.sync(rig.copy);
    expect(await fill(round - 1)).toBe('STORED');
  }),
);
