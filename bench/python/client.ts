// `npm run bench:python`: Arrow batches through the Python client and through the SDK, and Python's memory.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { tableFromArrays, tableFromIPC, tableToIPC } from 'apache-arrow';
import { connect } from 'shoal';
import { MIB } from '#common/protocol/limits';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { python } from '../../test/python/environment.ts';
import { emptied } from '../../test/support/cluster-state.ts';
import { summarize } from '../runner/result.ts';
import { inRounds, type Measure, type Run, runSuite } from '../runner/run.ts';

const PROGRAM = fileURLToPath(new URL('client.py', import.meta.url));
const PARTITIONS = 64;
/** With four columns of 8 bytes, a batch has 1 MiB. */
const ROWS = MIB / 32;
const SPEED_MIB = 1024;
const MEMORY_MIB = 256;

type Seconds = Record<'push' | 'fetch', number>;

const interpreter = await python();

async function inPython(
  cluster: ProcessCluster,
  batches: number,
  how: 'in turn' | 'by key',
): Promise<Seconds & { peakBytes: number }> {
  const args = [PROGRAM, cluster.address, String(batches), String(ROWS), how];
  const { stdout } = await promisify(execFile)(interpreter, args);
  await emptied(cluster);
  return JSON.parse(stdout) as Seconds & { peakBytes: number };
}

/** Without `arrow`, it moves the same bytes, and neither encodes nor decodes them. */
async function inSdk(cluster: ProcessCluster, batches: number, arrow: boolean): Promise<Seconds> {
  const column = (): Float64Array => Float64Array.from({ length: ROWS }, Math.random);
  const table = tableFromArrays({ a: column(), b: column(), c: column(), d: column() });
  const encoded = tableToIPC(table);
  const config = { 'rss.push.data.replicate': false };
  const app = await connect({ master: cluster.address, name: 'Arrow', config });
  const shuffle = await app.createShuffle({ maps: 1, partitions: PARTITIONS });
  const started = performance.now();
  const writer = shuffle.writer(0);
  for (let index = 0; index < batches; index++)
    if (!writer.write(index % PARTITIONS, arrow ? tableToIPC(table) : encoded)) await writer.drain();
  await writer.commit();
  const pushed = performance.now();
  let rows = 0;
  for await (const batch of shuffle.read({ from: 0, to: PARTITIONS }))
    for (const record of batch) rows += arrow ? tableFromIPC(record).numRows : ROWS;
  const fetched = performance.now();
  await app.delete();
  await emptied(cluster);
  if (rows !== batches * ROWS) throw new Error(`${rows} rows came back, of ${batches * ROWS}`);
  return { push: (pushed - started) / 1000, fetch: (fetched - pushed) / 1000 };
}

async function onOneWorker<T>(run: Run, round: (cluster: ProcessCluster) => Promise<T>): Promise<T[]> {
  const cluster = await ProcessCluster.start({ workers: 1 });
  try {
    return await inRounds(run, () => round(cluster));
  } finally {
    await cluster.stop();
  }
}

const speed: Measure = async (run) => {
  const rounds = await onOneWorker(run, async (cluster) => ({
    'the SDK': await inSdk(cluster, SPEED_MIB, true),
    'its bare bytes': await inSdk(cluster, SPEED_MIB, false),
    'in turn': await inPython(cluster, SPEED_MIB, 'in turn'),
    'by key': await inPython(cluster, SPEED_MIB, 'by key'),
  }));
  const rows = [
    { id: 'python-push', title: 'Push Arrow batches', how: 'in turn', step: 'push', target: 0.8 },
    { id: 'python-fetch', title: 'Fetch Arrow batches', how: 'in turn', step: 'fetch', target: 0.8 },
    { id: 'python-push-by-key', title: 'Split rows by key, and push', how: 'by key', step: 'push' },
  ] as const;
  return rows.flatMap(({ id, how, step, ...heading }) =>
    (['the SDK', 'its bare bytes'] as const).map((against) =>
      summarize(
        { ...heading, id: `${id}-${against}`, unit: 'MiB/s', better: 'higher', against },
        rounds.map((one) => ({
          value: SPEED_MIB / one[how][step],
          baseline: SPEED_MIB / one[against][step],
        })),
      ),
    ),
  );
};

const memory: Measure = async (run) => {
  const samples = await onOneWorker(run, async (cluster) => ({
    baseline: (await inPython(cluster, MEMORY_MIB, 'by key')).peakBytes / MIB,
    value: (await inPython(cluster, 10 * MEMORY_MIB, 'by key')).peakBytes / MIB,
  }));
  const title = "Python's peak memory at ten times the data";
  return [
    summarize(
      { id: 'python-memory', title, unit: 'MiB', better: 'lower', against: 'a tenth', target: 1.2 },
      samples,
    ),
  ];
};

await runSuite('python', { speed, memory }, 3);
