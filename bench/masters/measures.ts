import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatTable } from '../../packages/cli/src/admin/table.ts';
import { ProcessCluster } from '../../packages/cli/src/local/process-cluster.ts';
import { healed } from '../../test/support/cluster-state.ts';
import type { GroupCluster } from '../../test/support/group-cluster.ts';
import { mebibytesIn } from '../measures.ts';
import { BareCommitter } from './bare-committer.ts';
import { inBulk, Load } from './load.ts';

const LIVE_SHUFFLES = 10_000;
const COMMITS = 30_000;
const CHURNED_SHUFFLES = 100_000;
const SAMPLES = 5;
const COMMIT_EVERY_MS = 5;

type Measure = (group: GroupCluster, rounds: number) => Promise<string>;

function spread(values: readonly number[], digits: number): string[] {
  const sorted = values.toSorted((a, b) => a - b);
  return [sorted[sorted.length >> 1]!, sorted[0]!, sorted.at(-1)!].map((value) => value.toFixed(digits));
}

/** The longest that a client waits for a commit, from a signal to the leader until another has answered. */
const takeover: Measure = async (group, rounds) => {
  const load = await Load.connect(group.address);
  await inBulk(LIVE_SHUFFLES, async () => load.commit(await load.create(1), 0));
  const shuffle = await load.create(1_000_000);
  const rows = [];
  let map = 0;
  for (const signal of ['SIGTERM', 'SIGKILL', 'SIGSTOP'] as const) {
    const waits: number[] = [];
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
      waits.push(longestMs / 1000);
      await group.masters[leader]!.kill(signal === 'SIGSTOP' ? 'SIGKILL' : signal);
      await group.startMaster(leader);
    }
    rows.push([signal, ...spread(waits, 2)]);
  }
  await load.end();
  return formatTable(['TAKEOVER, S', 'MEDIAN', 'LEAST', 'MOST'], rows);
};

const commits: Measure = async (group, rounds) => {
  const single = await ProcessCluster.start();
  try {
    const loads = await Promise.all([single, group].map(({ address }) => Load.connect(address)));
    const rates: [number[], number[]] = [[], []];
    for (let round = -1; round < rounds; round++) {
      for (const [index, load] of loads.entries()) {
        const shuffle = await load.create(COMMITS);
        using committer = new BareCommitter(index === 0 ? single.address : (await group.leader()).address);
        const rate = await inBulk(COMMITS, (map) => committer.commit(shuffle, map));
        if (round >= 0) rates[index]!.push(rate);
        await load.delete(shuffle);
      }
    }
    await Promise.all(loads.map((load) => load.end()));
    const ratios = rates[1].map((rate, round) => rate / rates[0][round]!);
    return formatTable(
      ['COMMITS A SECOND', 'MEDIAN', 'LEAST', 'MOST'],
      [
        ['one master', ...spread(rates[0], 0)],
        ['three', ...spread(rates[1], 0)],
        ['ratio', ...spread(ratios, 2)],
      ],
    );
  } finally {
    await single.stop();
  }
};

const store: Measure = async (group) => {
  const load = await Load.connect(group.address);
  const member = join(group.homeOf(0), 'data', 'raft', 'n0', 'member');
  const rows = [];
  for (let sample = 1; sample <= SAMPLES; sample++) {
    const rate = await inBulk(CHURNED_SHUFFLES / SAMPLES, async () => {
      const shuffle = await load.create(1);
      await load.commit(shuffle, 0);
      await load.delete(shuffle);
    });
    const sizes = ['snap', 'wal'].map((name) => mebibytesIn(join(member, name)));
    rows.push([(CHURNED_SHUFFLES / SAMPLES) * sample, rate.toFixed(0), ...sizes]);
  }
  await load.end();
  return formatTable(['SHUFFLES GONE', 'A SECOND', 'STORE, MiB', 'RAFT LOG, MiB'], rows);
};

export const MEASURES = { takeover, commits, store };
