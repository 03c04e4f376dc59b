// The procedures of docs/high-availability.md.
import { rmSync } from 'node:fs';
import { connect } from 'shoal';
import { expect, it } from 'vitest';
import { Jobs } from '../chaos/jobs.ts';
import { emptied, healed } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import type { GroupCluster } from '../support/group-cluster.ts';
import { prepareGroup } from './fixture.ts';

/** A single master, which is to become the first node, and two workers. */
async function startSingle(): Promise<GroupCluster> {
  const group = await prepareGroup();
  await group.startMaster(0, { 'master.host': group.hosts[0]! });
  await Promise.all([group.startWorker(0), group.startWorker(1)]);
  return group;
}

it('jobs run on while a master becomes a group, is restarted in turn, and loses a disk', async () => {
  const group = await startSingle();
  await using application = await connect({ master: group.addressOf(0), name: 'jobs' });
  const jobs = new Jobs(application, 1);
  const stop = async (index: number): Promise<void> => {
    expect(await group.masters[index]!.kill('SIGTERM')).toEqual({ code: 0, signal: null });
  };
  const carryOn = async (): Promise<number> => {
    await jobs.finishRounds(0);
    return group.settled();
  };

  const run = async (): Promise<void> => {
    await jobs.start();
    await stop(0);
    await group.startMaster(0);
    await Promise.all([group.startMaster(1), group.startMaster(2)]);
    const first = await carryOn();

    for (const index of [1, 2, 0].map((step) => (first + step) % 3)) {
      await stop(index);
      await group.startMaster(index);
      await carryOn();
    }

    const replaced = await group.settled();
    await group.masters[replaced]!.kill();
    rmSync(group.homeOf(replaced), { recursive: true, maxRetries: 5 });
    await group.startMaster(replaced);
    // From here on, there is no quorum without the new member.
    await group.masters[await carryOn()]!.kill();
    await carryOn();
    await healed(group);
    await jobs.stop();
  };
  await Promise.race([run(), jobs.failed]);
  await emptied(group);
});

it('a single master does not join a group that began without it, and keeps its store', async () => {
  const group = await startSingle();
  const data = new Dataset();
  await using application = await connect({ master: group.addressOf(0), name: 'kept' });
  const shuffle = await application.createShuffle(data.dimensions);
  await data.commit(shuffle);
  await Promise.all([group.masters[0]!, ...group.workers].map((daemon) => daemon.kill('SIGTERM')));

  await Promise.all([group.startMaster(1), group.startMaster(2)]);
  await group.settled();
  await expect(group.startMaster(0)).rejects.toThrow(/the group has begun without them/);
  await Promise.all(group.masters.map((master) => master.kill()));

  await group.startMaster(0, { 'master.host': group.hosts[0]! });
  await Promise.all([group.startWorker(0), group.startWorker(1)]);
  expect(await data.check(shuffle)).toBe(data.total);
});
