import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Application, connect } from 'shoal';
import { formatTable } from '../../packages/cli/src/admin/table.ts';
import { readAndCheck, bytesOf, type Workload, writeMap } from '../../packages/cli/src/bench/workload.ts';
import { ProcessCluster } from '../../packages/cli/src/local/process-cluster.ts';
import { Authority, Secret } from '../../test/support/credentials.ts';
import { median } from '../measures.ts';

const ONE_PLAIN_COPY = { 'rss.push.data.replicate': false, 'rss.compression.codec': 'none' };
const SMALL_JOB: Workload = { maps: 4, partitions: 16, recordsPerMap: 2048, recordBytes: 4096 };
const LARGE_JOB: Workload = { maps: 1, partitions: 200, recordsPerMap: 2 ** 18, recordBytes: 4096 };
const JOBS_PER_ROUND = 10;
/** For a flood to fill the pool, and for the disk to finish with one that has ended. */
const SETTLE_MS = 3000;

/** Gives the seconds of each phase. */
async function runJob(app: Application, workload: Workload): Promise<{ push: number; fetch: number }> {
  const started = performance.now();
  await using shuffle = await app.createShuffle({ maps: workload.maps, partitions: workload.partitions });
  for (let map = 0; map < workload.maps; map++) await writeMap(shuffle, workload, map);
  const pushed = performance.now();
  await readAndCheck(shuffle, workload, false);
  const fetched = performance.now();
  await shuffle.delete();
  return { push: (pushed - started) / 1000, fetch: (fetched - pushed) / 1000 };
}

async function fairness(folder: string, rounds: number): Promise<string> {
  const secret = new Secret(folder);
  const cluster = await ProcessCluster.start({ workers: 1, config: { 'auth.secret.file': secret.file } });
  const options = (user: string) => ({
    master: cluster.address,
    name: user,
    token: secret.token(user),
    config: ONE_PLAIN_COPY,
  });
  try {
    await using small = await connect(options('small'));
    const meanSeconds = async (): Promise<number> => {
      await sleep(SETTLE_MS);
      let total = 0;
      for (let job = 0; job < JOBS_PER_ROUND; job++) {
        const { push, fetch } = await runJob(small, SMALL_JOB);
        total += push + fetch;
      }
      return total / JOBS_PER_ROUND;
    };
    const samples: Record<'alone' | 'beside' | 'kept', number>[] = [];
    for (let round = 0; round <= rounds; round++) {
      const alone = await meanSeconds();
      const flood = fork(new URL('flood.ts', import.meta.url));
      flood.send({ ...options('flood'), id: 'flood' });
      await once(flood, 'message', { signal: AbortSignal.timeout(60_000) });
      const beside = await meanSeconds();
      if (flood.exitCode !== null) throw new Error('the flood ended early');
      flood.disconnect();
      await once(flood, 'exit');
      await (await connect({ ...options('flood'), id: 'flood' })).delete();
      if (round > 0) samples.push({ alone, beside, kept: alone / beside });
    }
    const kept = samples.map((sample) => sample.kept);
    const ms = (name: 'alone' | 'beside'): string =>
      (median(samples.map((sample) => sample[name])) * 1000).toFixed(0);
    const range = `${Math.min(...kept).toFixed(2)}-${Math.max(...kept).toFixed(2)}`;
    return formatTable(
      ['SMALL JOB ALONE MS', 'BESIDE A FLOOD MS', 'SPEED KEPT', 'RANGE', 'TARGET'],
      [
        [
          ms('alone'),
          ms('beside'),
          median(kept).toFixed(2),
          range,
          `0.33, ${median(kept) >= 1 / 3 ? 'met' : 'missed'}`,
        ],
      ],
    );
  } finally {
    await cluster.stop();
  }
}

async function tls(folder: string, rounds: number): Promise<string> {
  const secret = new Secret(folder);
  const auth = { 'auth.secret.file': secret.file };
  const variants = {
    open: {},
    tokens: auth,
    'tokens and TLS': { ...auth, ...new Authority(folder).issue('bench') },
  };
  const clusters: ProcessCluster[] = [];
  const apps: Application[] = [];
  try {
    for (const config of Object.values(variants)) {
      clusters.push(await ProcessCluster.start({ workers: 1, config }));
      const options = { master: clusters.at(-1)!.address, name: 'bench', token: secret.token('bench') };
      apps.push(await connect({ ...options, config: { ...config, ...ONE_PLAIN_COPY } }));
    }
    const samples: Record<'push' | 'fetch', number>[][] = apps.map(() => []);
    for (let round = 0; round <= rounds; round++) {
      for (const offset of apps.keys()) {
        const index = (round + offset) % apps.length;
        const sample = await runJob(apps[index]!, LARGE_JOB);
        if (round > 0) samples[index]!.push(sample);
        await sleep(SETTLE_MS / 3);
      }
    }
    const mebibytes = bytesOf(LARGE_JOB) / 2 ** 20;
    const cells = (index: number, phase: 'push' | 'fetch'): string[] => [
      median(samples[index]!.map((sample) => mebibytes / sample[phase])).toFixed(0),
      median(samples[index]!.map((sample, round) => samples[0]![round]![phase] / sample[phase])).toFixed(2),
    ];
    return formatTable(
      ['CLUSTER', 'PUSH MIB/S', 'RATIO', 'FETCH MIB/S', 'RATIO'],
      Object.keys(variants).map((name, index) => [name, ...cells(index, 'push'), ...cells(index, 'fetch')]),
    );
  } finally {
    await Promise.all(apps.map((app) => app.close()));
    await Promise.all(clusters.map((cluster) => cluster.stop()));
  }
}

export const MEASURES = { fairness, tls };
