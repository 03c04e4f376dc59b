import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Application, connect } from 'shoal';
import { MIB } from '#common/protocol/limits';
import type { DaemonProcess } from '#daemon/local/daemon-process';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { inBulk } from '../masters/load.ts';
import { bytesIn } from '../rig/process-use.ts';
import { COLLECTING, liveHeapBytes } from '../rig/rig.ts';
import { summarize } from '../runner/result.ts';
import type { Measure } from '../runner/run.ts';
import { latencies, startEcho } from './round-trip.ts';

const WINDOWS_PER_ROUND = 500;
const SOAK_WINDOWS = 100_000;

/** Creates, writes, reads and deletes a shuffle of one map, with a record in each of four partitions. */
async function runWindow(app: Application): Promise<void> {
  const shuffle = await app.createShuffle({ maps: 1, partitions: 4 });
  const writer = shuffle.writer(0);
  for (const partition of [0, 1, 2, 3]) writer.write(partition, Buffer.alloc(100));
  await writer.commit();
  let records = 0;
  for await (const { length } of shuffle.read({ from: 0, to: 4 })) records += length;
  if (records !== 4) throw new Error(`a window gave ${records} records`);
  await shuffle.delete();
}

export const windows: Measure = async ({ rounds }) => {
  using echo = await startEcho();
  const cluster = await ProcessCluster.start();
  try {
    await using app = await connect({ master: cluster.address, name: 'windows' });
    const [times, bare]: [number[], number[]] = [[], []];
    for (let window = 0; window < (rounds + 1) * WINDOWS_PER_ROUND; window++) {
      const started = performance.now();
      await runWindow(app);
      times.push(performance.now() - started);
      bare.push(await echo.roundTripMs());
    }
    return latencies('window', 'A window', times.slice(WINDOWS_PER_ROUND), bare);
  } finally {
    await cluster.stop();
  }
};

async function footprintOf(daemon: DaemonProcess): Promise<[string, string, number][]> {
  const metrics = await (await fetch(`${daemon.httpUrl}/metrics`)).text();
  return [
    [`${daemon.role}'s heap`, 'MiB', (await liveHeapBytes(daemon)) / MIB],
    [`${daemon.role}'s descriptors`, '', readdirSync(`/proc/${daemon.pid}/fd`).length],
    [`${daemon.role}'s metric series`, '', metrics.match(/^shoal_/gm)!.length],
  ];
}

/** Nothing may grow with the number of windows that have come and gone. */
export const soak: Measure = async () => {
  const cluster = await ProcessCluster.start({ env: COLLECTING });
  try {
    await using app = await connect({ master: cluster.address, name: 'soak' });
    const footprintAfter = async (windows: number): ReturnType<typeof footprintOf> => {
      await inBulk(windows, () => runWindow(app), 16);
      globalThis.gc!();
      return [
        ...(await footprintOf(cluster.master)),
        ...(await footprintOf(cluster.workers[0]!)),
        ["client's heap", 'MiB', process.memoryUsage().heapUsed / MIB],
        ["client's descriptors", '', readdirSync('/proc/self/fd').length],
        ["worker's files", '', readdirSync(cluster.workerDirectories(0)[0]!, { recursive: true }).length],
        ["master's store", 'MiB', bytesIn(join(cluster.directory, 'master')) / MIB],
      ];
    };
    const [early, late] = [
      await footprintAfter(SOAK_WINDOWS * 0.2),
      await footprintAfter(SOAK_WINDOWS * 0.8),
    ];
    return late.map(([name, unit, value], at) =>
      summarize(
        {
          id: `soak-${name}`,
          title: `After 100,000 windows: ${name}`,
          unit,
          better: 'lower',
          against: '20,000',
        },
        [{ value, baseline: early[at]![2] }],
      ),
    );
  } finally {
    await cluster.stop();
  }
};
