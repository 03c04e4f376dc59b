import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Application, connect } from 'shoal';
import { formatTable } from '../../packages/cli/src/admin/table.ts';
import { COLLECTING, liveHeapBytes } from '../../packages/cli/src/bench/rig.ts';
import type { DaemonProcess } from '../../packages/cli/src/local/daemon-process.ts';
import { ProcessCluster } from '../../packages/cli/src/local/process-cluster.ts';
import { inBulk } from '../masters/load.ts';
import { type Measure, mebibytesIn } from '../measures.ts';
import { latencyTable } from './latencies.ts';
import { startEcho } from './round-trip.ts';

const WINDOWS_PER_ROUND = 500;
const SOAK_WINDOWS = 100_000;
const SAMPLES = 5;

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

export const windows: Measure = async (_folder, rounds) => {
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
    return latencyTable({
      'a window': times.slice(WINDOWS_PER_ROUND),
      'bare round trip': bare.slice(WINDOWS_PER_ROUND),
    });
  } finally {
    await cluster.stop();
  }
};

async function footprint(daemon: DaemonProcess): Promise<string> {
  const heapMib = (await liveHeapBytes(daemon)) / 2 ** 20;
  const metrics = await (await fetch(`${daemon.httpUrl}/metrics`)).text();
  return `${heapMib.toFixed(1)} ${readdirSync(`/proc/${daemon.pid}/fd`).length} ${metrics.match(/^shoal_/gm)!.length}`;
}

export const soak: Measure = async () => {
  const cluster = await ProcessCluster.start({ env: COLLECTING });
  try {
    await using app = await connect({ master: cluster.address, name: 'soak' });
    const rows = [];
    for (let sample = 1; sample <= SAMPLES; sample++) {
      await inBulk(SOAK_WINDOWS / SAMPLES, () => runWindow(app), 16);
      const daemons = [await footprint(cluster.master), await footprint(cluster.workers[0]!)];
      globalThis.gc!();
      rows.push([
        (SOAK_WINDOWS / SAMPLES) * sample,
        ...daemons,
        `${(process.memoryUsage().heapUsed / 2 ** 20).toFixed(1)} ${readdirSync('/proc/self/fd').length}`,
        readdirSync(cluster.workerDirectories(0)[0]!, { recursive: true }).length,
        mebibytesIn(join(cluster.directory, 'master')),
      ]);
    }
    const head = [
      'WINDOWS',
      'MASTER: HEAP MIB, FDS, SERIES',
      'WORKER: THE SAME',
      'CLIENT',
      "WORKER'S FILES",
      'STORE MIB',
    ];
    return formatTable(head, rows);
  } finally {
    await cluster.stop();
  }
};
