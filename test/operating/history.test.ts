import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'shoal';
import { expect, it, onTestFinished } from 'vitest';
import { seededBytes } from '#client/jobs/random-bytes';
import type { JobReport, ListActsReply, ListEventsReply, ListHistoryReply } from '#common/protocol/messages';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { expectFailure, type Row, writeMap } from '../sdk/fixture.ts';
import { rest, roundTrip, startSecure } from '../security/fixture.ts';
import { restartMaster, startCluster } from '../support/cluster.ts';
import { Attempt } from '../wire/client.ts';
import type { Opened } from '../wire/schema.ts';
import { MasterConnection } from '../wire/transport.ts';

function reader(cluster: ProcessCluster, token?: string) {
  const get = async <T>(path: string): Promise<T> =>
    (await (await rest(cluster.master, `/api/v1/${path}`, token)).json()) as T;
  return {
    get,
    job: (key: string) => get<JobReport>(`history/${key}`),
    names: async (query = '') =>
      (await get<ListHistoryReply>(`history?${query}`)).jobs.map(({ name }) => name),
    key: async (name: string) => (await get<ListHistoryReply>(`history?search=${name}`)).jobs[0]!.key,
  };
}

it("keeps each tenant's jobs, the events and the acts through a restart", async () => {
  const { cluster, secret, join: joinAs, command } = await startSecure({ workers: 2 });
  const as = (user: string) => reader(cluster, secret.token(user, { admin: user === 'root' }));
  const [root, alice, bob] = [as('root'), as('alice'), as('bob')];
  const etl = await joinAs('alice', { name: 'nightly', origin: { id: 'application_17' } });
  const orders = await etl.createShuffle({ name: 'orders', maps: 2, partitions: 8 });
  const rows = Array.from({ length: 8 }, (_, partition) =>
    Array<Row>(partition === 5 ? 18_600 : 1000).fill([partition, 'four']),
  ).flat();
  for (const map of [0, 1, 1]) await writeMap(orders, map, rows);
  await orders.delete();

  const other = await joinAs('bob', { id: 'secret-plan', name: 'of bob' });
  await command(['quota', '--user', 'bob', '--bytes', '1k']);
  const large = await other.createShuffle({ maps: 1, partitions: 1 });
  await expectFailure(() => writeMap(large, 0, [[0, seededBytes(1)(100_000)]]), 'LIMIT_EXCEEDED');
  await command(['remove', 'application', 'secret-plan']);
  await command(['exclude', cluster.workers[1]!.address]);
  await command(['set', 'rss.auth.secret', 'hunter2']);
  await etl.delete();

  const [key, bobs] = [await alice.key('nightly'), await bob.key('bob')];
  await expect.poll(async () => (await alice.job(key)).job!.figures!.retries).toBe(1);
  await expect.poll(async () => (await bob.job(bobs)).job!.cause).toMatch(/A quota refused \d+ request/);
  await restartMaster(cluster, 'SIGTERM');

  const report = await alice.job(key);
  expect(report.job).toMatchObject({
    state: 'finished',
    figures: { records: 2 * rows.length, lostMaps: 0 },
    cause: 'Shuffle orders was skewed: partition 5 had 18.6 times the records of a typical one.',
  });
  const { startedMs, writtenMs, endedMs, figures } = report.shuffles[0]!;
  const times = [report.job!.startedMs, startedMs, writtenMs, endedMs, report.job!.endedMs];
  expect(times).toEqual(times.toSorted());
  expect(figures!.rawBytes).toBeGreaterThanOrEqual(8 * rows.length);
  expect(figures!.bytes).toBeGreaterThan(0);
  expect(report.events.map(({ message }) => message)).toEqual(['worker excluded']);
  expect(report.acts).toEqual([]);
  const removed = await bob.job(bobs);
  expect(removed).toMatchObject({
    job: { state: 'removed' },
    acts: [{ user: 'root', action: 'DeleteApplication' }],
  });
  expect(removed.job!.figures!.quotaWaitMs).toBeGreaterThan(0);

  expect(await root.names()).toEqual(['nightly', 'of bob']);
  expect(await root.names('user=bob')).toEqual(['of bob']);
  expect(await root.names('search=APPLICATION_17')).toEqual(['nightly']);
  expect(await root.names('limit=1&offset=1')).toEqual(['of bob']);
  expect(await root.names('sort=figures.records&order=desc')).toEqual(['nightly', 'of bob']);
  expect(await root.names(`from=${report.job!.endedMs}`)).toEqual(['nightly']);
  expect(await root.names('to=1h')).toEqual([]);
  expect(await root.get('history?from=2026-02-30')).toMatchObject({ code: 'INVALID_ARGUMENT' });
  expect([await bob.names(), await bob.names('user=alice')]).toEqual([['of bob'], []]);
  expect(await bob.job(key)).toMatchObject({ code: 'NOT_FOUND' });

  const { acts } = await root.get<ListActsReply>('acts');
  expect(acts.map(({ user, action, failure }) => [user, action, failure !== ''])).toEqual([
    ['root', 'SetSetting', true],
    ['root', 'Exclude', false],
    ['root', 'DeleteApplication', false],
    ['root', 'SetQuota', false],
  ]);
  expect(JSON.stringify(acts)).not.toContain('hunter2');
  expect((await root.get<ListEventsReply>('events?search=excluded')).total).toBe(1);
  const printed = await Promise.all(
    [['--user', 'alice', '--from', '1h'], ['show', 'application_17'], ['acts']].map(
      async (args) => (await command(['history', ...args])).stdout,
    ),
  );
  expect(printed[0]).toMatch(/nightly +alice +application_17 +finished/);
  expect(printed[1]).toMatch(/was skewed[^]*orders .* 51200 +18\.6x records in 5[^]*worker excluded/);
  expect(printed[2]).toMatch(/root +Exclude/);
});

it('follows an engine that never commits through a loss and a restart', async () => {
  const cluster = await startCluster({ workers: 1 });
  const master = new MasterConnection(cluster.address);
  onTestFinished(() => master.close());
  const lease = (await master.call('JoinApplication', { id: 'engine', name: 'engine' })) as {
    application: string;
  };
  const shape = { partitions: 2, maps: 3, copies: 1, minCopies: 1 };
  const opened = (await master.call('CreateShuffle', { ...lease, token: 'once', ...shape })) as Opened;
  const shuffle = opened.shape.id;
  const write = (map: number) => new Attempt(master, opened, map, [['a', 'b'], ['c']]).write();
  for (const map of [0, 1, 2]) await write(map);
  await master.call('ReportProgress', { shuffle, finishedMaps: 3 });
  const neverPushed = Buffer.alloc(16, 7);
  for (let times = 0; times < 2; times++) await master.call('Verify', { shuffle, attempts: neverPushed });
  await master.call('ReportProgress', { shuffle, finishedMaps: 2 });
  await write(1);
  await master.call('ReportProgress', { shuffle, finishedMaps: 3 });

  const job = () => reader(cluster).job(lease.application);
  const figures = { records: 9, retries: 1, lostMaps: 1, rerunMaps: 1 };
  await expect.poll(async () => (await job()).job).toMatchObject({ state: 'running', figures });
  const before = await job();
  expect(before.job!.cause).toMatch(/^The output of 1 map was lost, and running 1 again took \d/);
  await restartMaster(cluster, 'SIGTERM');
  const after = await job();
  expect(after.shuffles).toEqual(before.shuffles);
  expect(after.job!.startedMs).toBe(before.job!.startedMs);
  expect(after.events.map(({ message }) => message)).toContain(
    'the master has restarted, or another has taken over',
  );
});

it('times the waits for memory, and ends an expired job at its last sign of life', async () => {
  const config = { 'rss.worker.flush.queue.capacity': 4 };
  const cluster = await startCluster({ workers: 1, config });
  const app = await connect({ master: cluster.address, name: 'hungry', ttlMs: 1000 });
  const shuffle = await app.createShuffle({ maps: 16, partitions: 4 });
  const random = seededBytes(2);
  const rows = Array.from({ length: 40 }, (_, at): Row => [at % 4, random(50_000)]);
  await Promise.all(Array.from({ length: 16 }, (_, map) => writeMap(shuffle, map, rows)));
  await app.close();
  const closedAt = Date.now();
  const { job, key } = reader(cluster);
  const summary = async () => (await job(await key('hungry'))).job!;
  await expect.poll(async () => (await summary()).figures!.memoryWaitMs).toBeGreaterThan(0);
  const { figures, durationMs, state, endedMs } = await summary();
  expect(state).toBe('expired');
  // A renewal may have been on its way.
  expect(endedMs).toBeLessThan(closedAt + 1000);
  expect(figures!.memoryWaitMs).toBeLessThan(durationMs);
});

it('forgets the oldest by count and by age, and runs jobs while its archive is broken', async () => {
  const cluster = await startCluster({ workers: 1, config: { 'rss.history.maxApplications': 2 } });
  const run = async (name: string): Promise<void> => {
    await using app = await connect({ master: cluster.address, name });
    expect(await roundTrip(app)).toEqual(['a record']);
    await app.delete();
  };
  const { names, get } = reader(cluster);
  for (const name of ['one', 'two', 'three']) await run(name);
  expect(await names()).toEqual(['three', 'two']);
  await cluster.master.kill('SIGTERM');
  await cluster.startMaster({ config: { 'rss.history.maxApplications': 10 } });
  expect(await names()).toEqual(['three', 'two']);
  await cluster.master.kill('SIGTERM');
  await cluster.startMaster({ config: { 'rss.history.maxAge': '1s' } });
  await expect.poll(names).toEqual([]);

  await cluster.master.kill();
  const folder = join(cluster.directory, 'master', 'history');
  rmSync(folder, { recursive: true });
  writeFileSync(folder, 'not a folder');
  await cluster.startMaster();
  await run('four');
  expect(await get('history')).toMatchObject({ message: expect.stringContaining('cannot read its history') });
  rmSync(folder);
  await expect.poll(() => names().catch(String), { timeout: 20_000 }).toEqual(['four']);
});
