import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Application, connect, type ConnectOptions } from '#client/index';
import { MIB } from '#common/protocol/limits';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { Authority, Secret } from '../../test/support/credentials.ts';
import { ONE_PLAIN_COPY, Rig } from '../rig/rig.ts';
import { readAndCheck, workloadOf, writeMap } from '../rig/workload.ts';
import { summarize } from '../runner/result.ts';
import { inRounds, type Measure, runSuite } from '../runner/run.ts';

const SMALL_JOB = workloadOf(32 * MIB, { maps: 4, partitions: 16 });
const LARGE_JOB = workloadOf(1024 * MIB);
const JOBS_PER_ROUND = 10;
/** This is long enough for a flood to fill the pool, and for the disk to finish with one that has ended. */
const SETTLE_MS = 3000;

async function smallJobsPerSecond(app: Application): Promise<number> {
  const { maps, partitions } = SMALL_JOB;
  await sleep(SETTLE_MS);
  const started = performance.now();
  for (let job = 0; job < JOBS_PER_ROUND; job++) {
    await using shuffle = await app.createShuffle({ maps, partitions });
    for (let map = 0; map < maps; map++) await writeMap(shuffle, SMALL_JOB, map);
    await readAndCheck(shuffle, SMALL_JOB, { from: 0, to: partitions }, false);
    await shuffle.delete();
  }
  return (JOBS_PER_ROUND * 1000) / (performance.now() - started);
}

const fairness: Measure = async (run) => {
  const secret = new Secret(run.folder);
  const cluster = await ProcessCluster.start({ workers: 1, config: { 'auth.secret.file': secret.file } });
  const as = (user: string): ConnectOptions => ({
    master: cluster.address,
    id: user,
    name: user,
    token: secret.token(user),
    config: ONE_PLAIN_COPY,
  });
  try {
    await using small = await connect(as('small'));
    const samples = await inRounds(run, async () => {
      const baseline = await smallJobsPerSecond(small);
      const flood = fork(new URL('flood.ts', import.meta.url));
      flood.send(as('flood'));
      await once(flood, 'message', { signal: AbortSignal.timeout(60_000) });
      const value = await smallJobsPerSecond(small);
      if (flood.exitCode !== null) throw new Error('the flood ended early');
      flood.disconnect();
      await once(flood, 'exit');
      await (await connect(as('flood'))).delete();
      return { value, baseline };
    });
    return [
      summarize(
        {
          id: 'fairness',
          title: 'Small jobs beside a flood',
          unit: '/s',
          better: 'higher',
          against: 'alone',
          target: 0.33,
        },
        samples,
      ),
    ];
  } finally {
    await cluster.stop();
  }
};

const tls: Measure = async (run) => {
  const secret = new Secret(run.folder);
  const tokens = { 'auth.secret.file': secret.file, 'auth.token': secret.token('bench') };
  await using open = await Rig.start(run);
  await using signed = await Rig.start(run, undefined, tokens);
  await using encrypted = await Rig.start(run, undefined, {
    ...tokens,
    ...new Authority(run.folder).issue('bench'),
  });
  const rounds = await inRounds(run, async (isWarmUp) => ({
    open: await open.pushAndFetch(LARGE_JOB, {}, isWarmUp),
    tokens: await signed.pushAndFetch(LARGE_JOB, {}, isWarmUp),
    TLS: await encrypted.pushAndFetch(LARGE_JOB, {}, isWarmUp),
  }));
  return (['tokens', 'TLS'] as const).flatMap((name) =>
    (['push', 'fetch'] as const).map((phase) =>
      summarize(
        {
          id: `${name}-${phase}`,
          title: `With ${name}: ${phase}`,
          unit: 'MiB/s',
          better: 'higher',
          against: 'open',
          target: name === 'TLS' ? 0.7 : undefined,
        },
        rounds.map((round) => ({ ...round[name][phase], baseline: round.open[phase].value })),
      ),
    ),
  );
};

await runSuite('sharing', { fairness, tls }, 7);
