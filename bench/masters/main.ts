import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MIB } from '#common/protocol/limits';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { healed } from '../../test/support/cluster-state.ts';
import { GroupCluster } from '../../test/support/group-cluster.ts';
import { bytesIn } from '../rig/process-use.ts';
import { type Result, type Sample, summarize } from '../runner/result.ts';
import { inRounds, type Measure, type Run, runSuite } from '../runner/run.ts';
import { BareCommitter } from './bare-committer.ts';
import { inBulk, Load } from './load.ts';

const LIVE_SHUFFLES = 10_000;
const COMMITS = 100_000;
const COMMIT_TARGETS = { 'one master': 30_000, 'three masters': 20_000 };
const COMMIT_EVERY_MS = 5;

const TAKEOVER_TARGETS = { SIGTERM: 1, SIGKILL: 8, SIGSTOP: undefined };

/** Gives a measure three fresh masters on this machine, with default settings. */
function onGroup(measure: (group: GroupCluster, run: Run) => Promise<Result[]>): Measure {
  return async (run) => {
    const group = await GroupCluster.prepare();
    try {
      await group.start();
      return await measure(group, run);
    } catch (error) {
      for (const master of group.masters) console.error(master.log.slice(-3000));
      throw error;
    } finally {
      await group.stop();
    }
  };
}

/** The longest that a client waits for a commit, from a signal to the leader until another has answered. */
const takeover = onGroup(async (group, { rounds }) => {
  const load = await Load.connect(group.address);
  await inBulk(LIVE_SHUFFLES, async () => load.commit(await load.create(1), 0));
  const shuffle = await load.create(1_000_000);
  const results = [];
  let map = 0;
  for (const signal of ['SIGTERM', 'SIGKILL', 'SIGSTOP'] as const) {
    const waits: Sample[] = [];
    while (waits.length < rounds) {
      await healed(group);
      const leader = await group.settled();
      await load.commit(shuffle, map++);
      group.masters[leader]!.signal(signal);
      let [over, longestMs] = [false, 0];
      const commits = (async () => {
        for (let last = false; !last; await sleep(COMMIT_EVERY_MS)) {
          last = over;
          const since = performance.now();
          await load.commit(shuffle, map++);
          longestMs = Math.max(longestMs, performance.now() - since);
        }
      })();
      await group.settled(leader);
      over = true;
      await commits;
      waits.push({ value: longestMs / 1000 });
      await group.masters[leader]!.kill(signal === 'SIGSTOP' ? 'SIGKILL' : signal);
      await group.startMaster(leader);
    }
    const title = `Takeover after ${signal}`;
    results.push(
      summarize(
        { id: `takeover-${signal}`, title, unit: 's', better: 'lower', target: TAKEOVER_TARGETS[signal] },
        waits,
      ),
    );
  }
  await load.end();
  return results;
});

const commits = onGroup(async (group, run) => {
  const single = await ProcessCluster.start();
  try {
    const ratesOn = async (address: string): Promise<number[]> => {
      const load = await Load.connect(address);
      const rates = [];
      for (const atOnce of [2048, 256])
        rates.push(await load.commitAll(await load.create(COMMITS), COMMITS, atOnce));
      const shuffle = await load.create(COMMITS);
      using committer = new BareCommitter(address);
      rates.push(await inBulk(COMMITS / 10, (map) => committer.commit(shuffle, map)));
      await load.end();
      return rates;
    };
    const rounds = await inRounds(run, async () => ({
      'one master': await ratesOn(single.address),
      'three masters': await ratesOn((await group.leader()).address),
    }));
    return ['2,048 at once', '256 at once', '256 at once, one to a call'].flatMap((how, at) =>
      (['one master', 'three masters'] as const).map((where) =>
        summarize(
          {
            id: `commits, ${how}, ${where}`,
            title: `Commits, ${how}: ${where}`,
            unit: '/s',
            better: 'higher',
            target: at === 0 ? COMMIT_TARGETS[where] : undefined,
          },
          rounds.map((round) => ({ value: round[where][at]! })),
        ),
      ),
    );
  } finally {
    await single.stop();
  }
});

/** The store must stop growing while shuffles come and go. */
const store = onGroup(async (group) => {
  const load = await Load.connect(group.address);
  const member = join(group.homeOf(0), 'data', 'raft', 'n0', 'member');
  const sizesAfter = async (shuffles: number): Promise<number[]> => {
    await inBulk(shuffles, async () => {
      const shuffle = await load.create(1);
      await load.commit(shuffle, 0);
      await load.delete(shuffle);
    });
    return ['snap', 'wal'].map((name) => bytesIn(join(member, name)) / MIB);
  };
  const [early, late] = [await sizesAfter(40_000), await sizesAfter(60_000)];
  await load.end();
  return ['store', 'Raft log'].map((name, at) =>
    summarize(
      {
        id: `etcd-${name}`,
        title: `etcd's ${name} after 100,000 shuffles`,
        unit: 'MiB',
        better: 'lower',
        against: '40,000',
      },
      [{ value: late[at]!, baseline: early[at] }],
    ),
  );
});

await runSuite('masters', { takeover, commits, store }, 5);
