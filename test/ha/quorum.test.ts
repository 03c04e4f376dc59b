import { connect } from 'shoal';
import { expect, it } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { healed, masterStatus } from '../support/cluster-state.ts';
import { httpGet } from '../support/cluster.ts';
import { isAlive, run } from '../support/command.ts';
import { Dataset } from '../support/dataset.ts';
import { etcdPidOf } from '../support/group-cluster.ts';
import { startGroup } from './fixture.ts';

const data = new Dataset({ maps: 2, partitions: 2, records: 1000, recordBytes: 1000 });

it('without a quorum calls fail, data moves, nobody expires, and all resumes by itself', async () => {
  const config = { 'worker.timeout': '4s', 'worker.fetch.chunk.size': '64k' };
  const group = await startGroup({ config });
  const leader = await group.settled();
  const others = [0, 1, 2].filter((index) => index !== leader);
  const master = group.address;
  await using application = await connect({ master, name: 'patient', ttlMs: 4000 });
  await using hasty = await connect({ master, name: 'hasty', config: { 'rss.rpc.timeout': '8s' } });
  const beingRead = await application.createShuffle(data.dimensions);
  const beingWritten = await application.createShuffle(data.dimensions);
  await data.commit(beingRead);
  await data.commit(beingWritten, [0]);
  const writer = beingWritten.writer(1);
  await data.write(writer, 1, 0, 50);

  let injected: Promise<unknown> | undefined;
  const inject = () => (injected ??= Promise.all(others.map((index) => group.masters[index]!.kill())));
  // Its records come, and its end waits for a leader to confirm them.
  let recordsRead = 0;
  const read = data.check(beingRead, (count) => (recordsRead = count) && inject());
  await expect.poll(() => recordsRead).toBe(data.total);
  const pushedBytes = () => readMetric(group.workers[0]!, 'shoal_worker_pushed_bytes_total');
  const before = await pushedBytes();
  await data.write(writer, 1, 50);
  const commit = writer.commit();
  await expect.poll(pushedBytes).toBeGreaterThan(before + 500_000);
  await expect(hasty.createShuffle({ partitions: 1 })).rejects.toMatchObject({
    code: 'UNAVAILABLE',
    message: expect.stringMatching(/no quorum.*tried for 8/),
  });
  expect(await httpGet(group.masters[leader]!, '/readyz')).toMatchObject({ status: 503 });

  await group.startMaster(others[0]!);
  expect(await read).toBe(data.total);
  expect(await commit).toEqual({ won: true });
  expect(await data.check(beingWritten)).toBe(data.total);
  await healed(group);
  expect(await beingRead.status()).toMatchObject({ committed: 2, generation: 0 });
  expect((await masterStatus(group)).masters.map(({ role }) => role).sort()).toEqual([
    'down',
    'follower',
    'leader',
  ]);
});

it('five masters outlast two, a dead etcd is started again, and none outlives its master', async () => {
  const group = await startGroup({ masters: 5, workers: 1 });
  await using application = await connect({ master: group.addressOf(0), name: 'five' });
  const shuffle = await application.createShuffle(data.dimensions);
  await data.commit(shuffle, [0]);

  const leader = await group.settled();
  const [supervisor, ...doomed] = [2, 1, 0].map((step) => group.masters[(leader + step) % 5]!);
  const first = etcdPidOf(supervisor!.pid)!;
  process.kill(first, 'SIGKILL');
  await expect.poll(() => etcdPidOf(supervisor!.pid) ?? first).not.toBe(first);
  const members = doomed.map(({ pid }) => etcdPidOf(pid)!);
  expect(members.filter(isAlive)).toHaveLength(2);
  await Promise.all(doomed.map((master) => master.kill()));
  await expect.poll(() => members.filter(isAlive)).toEqual([]);

  await data.commit(shuffle, [1]);
  expect(await data.check(shuffle)).toBe(data.total);
  const next = await group.leader();
  for (const master of group.masters.filter(({ running }) => running)) {
    expect(await httpGet(master, '/readyz')).toMatchObject({ status: 200 });
    expect(await readMetric(master, 'shoal_master_leader')).toBe(Number(master === next));
    const { body } = await httpGet(master, '/metrics');
    expect(await run('promtool', ['check', 'metrics'], { input: body })).toMatchObject({ code: 0 });
  }
});
