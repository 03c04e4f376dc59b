import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { fromFailure, messageOf, ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { within } from '#common/runtime/waiting';
import { INSTALLATION } from '#common/installation';
import type { Config } from './daemon-process.ts';
import type { DaemonThreadData, DaemonThreadReport } from './daemon-thread.ts';
import { type LocalCluster, readOptions, settingsOf, workerBaseDirs } from './options.ts';
import { ScratchDirectories } from './scratch-directories.ts';

const THREAD = join(INSTALLATION, 'dist', 'packages', 'daemon', 'src', 'local', 'daemon-thread.js');
const DEADLINE_MS = 60_000;

/** A master and workers as threads of this process, on free loopback ports. */
export async function startThreadCluster(workers: number, config: Config): Promise<LocalCluster> {
  const { chosen, disks } = readOptions(workers, config);
  const scratch = await ScratchDirectories.create([tmpdir(), ...disks]);
  const stops: (() => Promise<unknown>)[] = [];
  const stop = async (): Promise<void> => {
    await Promise.allSettled(stops.map((one) => one()));
    await scratch.remove();
  };
  const start = (role: DaemonThreadData['role'], own: Config): Promise<string> => {
    const workerData: DaemonThreadData = { role, settings: settingsOf(role, own, scratch.paths[0]!) };
    const thread = new Worker(THREAD, { workerData, execArgv: [] });
    const exited = new Promise((resolve) => thread.on('exit', resolve));
    stops.push(() => {
      // It closes its own files, which would otherwise stay open and locked in this process.
      thread.postMessage('stop');
      return within(systemClock, DEADLINE_MS, 'a stop', exited).finally(() => thread.terminate());
    });
    const ready = new Promise<string>((resolve, reject) => {
      thread.on('error', (error) =>
        reject(new ShoalError('INTERNAL', `the ${role} failed: ${messageOf(error)}`)),
      );
      thread.on('message', (report: DaemonThreadReport) => {
        if ('address' in report) resolve(report.address);
        else reject(fromFailure(report));
      });
    });
    return within(systemClock, DEADLINE_MS, `the start of a ${role}`, ready);
  };
  try {
    const address = await start('master', { 'master.address': '127.0.0.1:0', ...chosen });
    const startWorker = (_: unknown, index: number): Promise<string> =>
      start('worker', {
        ...chosen,
        'master.address': address,
        'worker.base.dirs': workerBaseDirs(scratch.paths, index, chosen),
      });
    await Promise.all(Array.from({ length: workers }, startWorker));
    return { address, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
