import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openShuffle } from '#client/index';
import { MIB } from '#common/protocol/limits';
import type { Config } from '#daemon/local/daemon-process';
import { S3Server } from '../../test/support/s3-server.ts';
import { segmentsIn } from '../../test/support/store-files.ts';
import { residentBytes } from '../rig/process-use.ts';
import { readMetric } from '../rig/read-metric.ts';
import { Rig } from '../rig/rig.ts';
import type { Target } from '../rig/tasks.ts';
import { bytesOf, readAndCheck, workloadOf, writeMap } from '../rig/workload.ts';
import { type Heading, summarize } from '../runner/result.ts';
import { inRounds, type Measure, type Run, runSuite } from '../runner/run.ts';
import { copyOverTcp, secondsOf, uploadAndDownload } from './plain.ts';

const BUCKET = 'bench';
const TIER = { 'rss.storage.remote': `s3://${BUCKET}/shoal` };
const RATE = { unit: 'MiB/s', better: 'higher' } as const satisfies Partial<Heading>;
const JOB = workloadOf(1024 * MIB, { maps: 8 });
const JOB_MIB = bytesOf(JOB) / MIB;
const SMALL_STORE_BYTES = 512 * MIB;
const STEP = workloadOf(256 * MIB, { maps: 256, partitions: 48 });
/** A master needs about this long to remove a deleted shuffle's objects. */
const REMOVAL_MS = 2000;

function withStore(measure: (run: Run, server: S3Server) => ReturnType<Measure>): Measure {
  return async (run) => {
    const server = await S3Server.start(BUCKET);
    Object.assign(process.env, server.env());
    return measure(run, server).finally(() => server.stop());
  };
}

/** Fills the only worker, and gives its segments. */
async function fill(rig: Rig, target: Target): Promise<string[]> {
  await rig.client.run('push', { target, workload: JOB });
  await using shuffle = await openShuffle(target.handle, { master: target.master });
  await shuffle.sync();
  return segmentsIn(rig.cluster.workerDirectories(0)[0]!);
}

/** Gives the seconds from SIGTERM to a worker's exit, and then removes its files. */
async function drain(rig: Rig, worker = 0): Promise<number> {
  const seconds = await secondsOf(() => rig.workers[worker]!.kill('SIGTERM'));
  await rm(rig.cluster.workerDirectories(worker)[0]!, { recursive: true });
  return seconds;
}

const roomy = withStore(async (run) => {
  await using off = await Rig.start(run);
  await using on = await Rig.start(run, undefined, TIER);
  let turn = 0;
  const rounds = await inRounds(run, async (isWarmUp) => {
    // The one that goes first gains from a disk that has rested.
    const rigs = turn++ % 2 === 0 ? [off, on] : [on, off];
    const phases = new Map<Rig, Awaited<ReturnType<Rig['pushAndFetch']>>>();
    for (const rig of rigs) phases.set(rig, await rig.pushAndFetch(JOB, {}, isWarmUp));
    return { on: phases.get(on)!, off: phases.get(off)! };
  });
  return (['push', 'fetch'] as const).map((phase) =>
    summarize(
      {
        ...RATE,
        id: `roomy-${phase}`,
        title: `Tier on, disks roomy: ${phase}`,
        against: 'tier off',
        target: 0.97,
      },
      rounds.map((round) => ({ ...round.on[phase], baseline: round.off[phase].value })),
    ),
  );
});

const moving = withStore(async (run, server) => {
  const rounds = await inRounds(run, async (everyByte) => {
    await using rig = await Rig.start(run, undefined, TIER);
    const round = await rig.withShuffle(JOB, {}, async (target) => {
      const plain = await uploadAndDownload(server.client, BUCKET, await fill(rig, target));
      const out = await drain(rig);
      await rig.cluster.startWorker();
      const fetch = (): Promise<number> =>
        rig.client.run('fetch', { target, workload: JOB, everyByte, borrow: true });
      return { plain, out, first: await fetch(), back: await fetch() };
    });
    await sleep(REMOVAL_MS);
    return round;
  });
  const titles = { out: 'Moving out', first: 'Reading back, on a new worker', back: 'Reading back again' };
  return (['out', 'first', 'back'] as const).map((way) =>
    summarize(
      { ...RATE, id: `moving-${way}`, title: titles[way], against: 'plain SDK', target: 0.8 },
      rounds.map((round) => ({
        value: JOB_MIB / round[way],
        baseline: JOB_MIB / round.plain[way === 'out' ? way : 'back'],
      })),
    ),
  );
});

const draining: Measure = async (run) => {
  const samples = await inRounds(run, async (isWarmUp) => {
    await using rig = await Rig.start(run);
    return await rig.withShuffle(JOB, {}, async (target) => {
      const files = await fill(rig, target);
      await rig.cluster.startWorker();
      const copy = join(run.folder, 'copy');
      const baseline = JOB_MIB / (await copyOverTcp(files, copy));
      await rm(copy);
      const value = JOB_MIB / (await drain(rig));
      if (isWarmUp) await rig.client.run('fetch', { target, workload: JOB, everyByte: true });
      return { value, baseline };
    });
  });
  return [
    summarize({ ...RATE, id: 'draining', title: 'Draining', against: 'plain copy', target: 0.7 }, samples),
  ];
};

const memory = withStore(async (run) => {
  const disk: Config = { 'rss.worker.base.dirs': `${run.folder}:capacity=256m` };
  const peakMib = async (sizeBytes: number, everyByte: boolean): Promise<number> => {
    const workload = workloadOf(sizeBytes, { maps: sizeBytes / (64 * MIB) });
    await using rig = await Rig.start(run, undefined, { ...TIER, ...disk });
    const peak = await rig.withShuffle(workload, {}, async (target) => {
      await rig.client.run('push', { target, workload, atOnce: 2 });
      await rig.client.run('fetch', { target, workload, everyByte });
      if ((await readMetric(rig.master, 'shoal_master_remote_bytes')) < sizeBytes / 2)
        throw new Error('less than half of the data went to the store');
      return residentBytes(rig.workers[0]!.pid, 'peak') / MIB;
    });
    await sleep(REMOVAL_MS);
    return peak;
  };
  const samples = await inRounds(run, async (isWarmUp) => ({
    baseline: await peakMib(SMALL_STORE_BYTES, isWarmUp),
    value: isWarmUp ? NaN : await peakMib(10 * SMALL_STORE_BYTES, false),
  }));
  const title = 'Worker memory at ten times the data';
  return [
    summarize(
      { id: 'memory', title, unit: 'MiB', better: 'lower', against: 'a tenth', target: 1.2 },
      samples,
    ),
  ];
});

/** Gives the longest that one map of 1 MiB, or the read of one partition, takes while two of three workers stop. */
async function longestStep(run: Run, replicate: boolean): Promise<number> {
  await using rig = await Rig.start(run, () => [{}, {}, {}]);
  return await rig.withShuffle(STEP, { config: { 'rss.push.data.replicate': replicate } }, async (target) => {
    await using shuffle = await openShuffle(target.handle, { master: target.master, config: target.config });
    const steps: number[] = [];
    let stopped: Promise<unknown> | undefined;
    for (let map = 0; map < STEP.maps; map++) {
      if (map === STEP.maps - 8) stopped = Promise.all([drain(rig, 0), drain(rig, 1)]);
      steps.push(await secondsOf(() => writeMap(shuffle, STEP, map)));
    }
    const readAll = async (): Promise<void> => {
      for (let from = 0; from < STEP.partitions; from++)
        steps.push(await secondsOf(() => readAndCheck(shuffle, STEP, { from, to: from + 1 }, true)));
    };
    await Promise.all([readAll(), stopped]);
    await readAll();
    return Math.max(...steps);
  });
}

const stall: Measure = async (run) => {
  const samples = await inRounds(run, async () => ({
    value: Math.max(await longestStep(run, false), await longestStep(run, true)),
  }));
  const title = 'Longest stall, with SIGTERM to two of three workers';
  return [summarize({ id: 'stall', title, unit: 's', better: 'lower', target: 5 }, samples)];
};

await runSuite('elastic', { roomy, moving, draining, memory, stall }, 5);
