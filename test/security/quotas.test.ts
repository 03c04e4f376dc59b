import { randomBytes } from 'node:crypto';
import { connect, type Shuffle } from 'shoal';
import { expect, it } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { closedAfterTest, expectFailure, readRecords, type Row, writeMap } from '../sdk/fixture.ts';
import { restartMaster, startCluster } from '../support/cluster.ts';
import { shoal } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { rest, roundTrip, startSecure } from './fixture.ts';

const MIB = 2 ** 20;
const ONE_COPY = { 'rss.push.data.replicate': false };

function rows(mebibytes: number, partitionOf: (index: number) => number): Row[] {
  return Array.from({ length: mebibytes * 64 }, (_, index) => [partitionOf(index), randomBytes(16 * 1024)]);
}

function fill(shuffle: Shuffle, map: number, mebibytes: number): Promise<unknown> {
  return writeMap(
    shuffle,
    map,
    rows(mebibytes, (index) => index % shuffle.partitions),
  );
}

async function pushedBytes({ workers }: ProcessCluster): Promise<number> {
  const each = await Promise.all(workers.map((one) => readMetric(one, 'shoal_worker_pushed_bytes_total')));
  return each[0]! + each[1]!;
}

it('limits shuffles and slots, for a user and for an application, and keeps a change through a restart', async () => {
  const config = { 'rss.quota.user.shuffles': 3, 'rss.quota.application.slots': 100 };
  const { cluster, command, join } = await startSecure({ config });
  const [first, second] = [await join('alice', { id: 'first' }), await join('alice', { id: 'second' })];
  const wide = await first.createShuffle({ maps: 1, partitions: 40, name: 'wide' });
  await expectFailure(
    () => first.createShuffle({ maps: 1, partitions: 11 }),
    'LIMIT_EXCEEDED',
    'application "first" has a quota of 100 on slots: it uses 80, and needs 22 more',
  );
  await writeMap(wide, 0, []);
  await first.createShuffle({ maps: 1, partitions: 50 });
  await second.createShuffle({ maps: 1, partitions: 50 });
  const third = await join('alice');
  await expectFailure(
    () => roundTrip(third),
    'LIMIT_EXCEEDED',
    'user "alice" has a quota of 3 on shuffles: it uses 3',
  );
  expect((await first.createShuffle({ partitions: 40, name: 'wide' })).handle.id).toBe(wide.handle.id);
  expect(await roundTrip(await join('bob'))).toHaveLength(1);

  expect((await command(['quota', '--user', 'alice', '--shuffles', '4'])).stdout).toMatch(
    /alice +\(all\) .* 3\/4 +200\/unlimited/,
  );
  await restartMaster(cluster);
  expect(await roundTrip(third)).toHaveLength(1);
  await command(['quota', '--user', 'alice', '--reset']);
  await expectFailure(() => roundTrip(third), 'LIMIT_EXCEEDED');
});

it('stops a write at the quota on bytes, keeps what was committed, and frees room on a delete', async () => {
  const { cluster, secret, join } = await startSecure();
  const admin = secret.token('root', { admin: true });
  const app = await join('alice');
  const [kept, large] = [
    await app.createShuffle({ maps: 2, partitions: 8 }),
    await app.createShuffle({ maps: 1, partitions: 8 }),
  ];
  await fill(kept, 0, 4);
  const body = JSON.stringify({ user: 'alice', limits: { bytes: 32 * MIB } });
  expect((await rest(cluster.master, '/api/v1/quotas', admin, { method: 'PUT', body })).status).toBe(200);

  await expectFailure(
    () => fill(large, 0, 64),
    'LIMIT_EXCEEDED',
    /user "alice" has a quota of 32MiB on stored bytes: it uses \d/,
  );
  // However late the master answers, neither worker takes more than the 24 MiB that were left.
  expect(await pushedBytes(cluster)).toBeGreaterThan(28 * MIB);
  expect(await pushedBytes(cluster)).toBeLessThan((8 + 2 * 24 + 1) * MIB);
  expect(await readRecords(kept, { from: 0, to: 8 }, { maps: { from: 0, to: 1 } })).toHaveLength(256);
  await fill(await (await join('bob')).createShuffle({ maps: 1, partitions: 8 }), 0, 20);

  await large.delete();
  await fill(await app.createShuffle({ maps: 1, partitions: 8 }), 0, 8);
  await restartMaster(cluster);
  const used = async (): Promise<number> => {
    const { quotas } = (await (await rest(cluster.master, '/api/v1/quotas', admin)).json()) as {
      quotas: { bytes: number }[];
    };
    return Math.round(quotas[0]!.bytes / MIB);
  };
  await expect.poll(used).toBe(24);
  await expectFailure(() => fill(kept, 1, 16), 'LIMIT_EXCEEDED', 'stored bytes');
});

it('has workers share the room under a quota, as they hear from the master', async () => {
  const cluster = await startCluster({ config: { 'rss.quota.user.bytes': '32m' } });
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'steady' }));
  const shuffle = await app.createShuffle({ maps: 32, partitions: 8 });
  // Each commit waits for the master, which therefore keeps up.
  const fillAll = async (): Promise<void> => {
    for (let map = 0; map < 32; map++) await fill(shuffle, map, 1);
  };
  await expectFailure(fillAll, 'LIMIT_EXCEEDED', 'stored bytes');
  expect(await pushedBytes(cluster)).toBeGreaterThan(28 * MIB);
  expect(await pushedBytes(cluster)).toBeLessThan(40 * MIB);
});

it('caps a partition across its locations, in an open cluster too', async () => {
  const cluster = await startCluster({
    config: { 'rss.quota.partition.bytes': '6m', 'rss.worker.location.maxSize': '2m' },
  });
  const master = cluster.address;
  const app = closedAfterTest(await connect({ master, name: 'skewed', id: 'skewed', config: ONE_COPY }));
  const shuffle = await app.createShuffle({ maps: 3, partitions: 8 });
  await fill(shuffle, 0, 16);
  const skewed = rows(12, () => 5);
  await expectFailure(
    () => writeMap(shuffle, 1, skewed),
    'LIMIT_EXCEEDED',
    /partition 5 of shuffle \S+ has a quota of 6MiB/,
  );

  const raise = [
    'quota',
    '--master',
    master,
    '--user',
    '',
    '--application',
    'skewed',
    '--partition-bytes',
    'unlimited',
  ];
  expect(await shoal(temporaryFolder(), raise)).toMatchObject({ code: 0 });
  await fill(await app.createShuffle({ maps: 1, partitions: 8 }), 0, 1);
  expect(await writeMap(shuffle, 1, skewed)).toEqual({ won: true });
});
