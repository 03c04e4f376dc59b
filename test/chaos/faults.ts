import { execFile } from 'node:child_process';
import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { EXECUTABLE } from '#common/installation';
import type { DaemonProcess } from '#daemon/local/daemon-process';
import { waitFor, workerStatus } from '../support/cluster-state.ts';
import { flipByte, segmentsIn } from '../support/store-files.ts';
import { MASTER_FAULTS } from './master-faults.ts';
import { WORKERS } from './rig.ts';
import { endure, expectCleanExit, type Fault, type Scene } from './scene.ts';

function victimOf({ rig, victim }: Scene): DaemonProcess {
  return rig.cluster.workers[victim]!;
}

async function kill(scene: Scene): Promise<void> {
  await victimOf(scene).kill();
  await endure(scene);
  await scene.rig.startWorker(scene.victim);
}

async function killAndRestart(scene: Scene): Promise<void> {
  await victimOf(scene).kill();
  await scene.rig.startWorker(scene.victim);
}

async function terminate(scene: Scene): Promise<void> {
  victimOf(scene).signal('SIGTERM');
  await expectCleanExit(victimOf(scene));
  await endure(scene);
  await scene.rig.startWorker(scene.victim);
}

async function freeze(scene: Scene): Promise<void> {
  victimOf(scene).signal('SIGSTOP');
  await endure(scene);
  victimOf(scene).signal('SIGCONT');
}

async function decommission(scene: Scene): Promise<void> {
  const { rig, victim } = scene;
  const { worker } = await workerStatus(victimOf(scene));
  const args = ['decommission', worker, '--master', rig.cluster.address, '--stall-timeout', '60s'];
  await promisify(execFile)(process.execPath, [EXECUTABLE, ...args], {
    env: { RSS_HOME: rig.cluster.directory },
  });
  await expectCleanExit(victimOf(scene));
  rmSync(join(rig.directory(victim), 'shoal-worker'), { recursive: true });
  await rig.startWorker(victim);
}

async function corrupt(scene: Scene): Promise<void> {
  const { rig, jobs, dice, victim } = scene;
  await jobs.kept.sync();
  // The victim may hold no copy of a small shuffle, and then the next worker does.
  const segments = [victim, (victim + 1) % WORKERS]
    .map((worker) => segmentsIn(rig.directory(worker), jobs.kept.handle.id))
    .find((paths) => paths.length > 0)!;
  const path = dice.pick(segments);
  for (let flips = 0; flips < 8; flips++) flipByte(path, dice.below(statSync(path).size));
  await endure(scene);
  // Damage that no reader has met would otherwise add to the next fault.
  const lost = await jobs.kept.verify();
  if (lost.length > 0) throw new Error(`damage to ${path} alone lost maps ${lost.join()}`);
}

async function fillDisk(scene: Scene): Promise<void> {
  const disk = scene.rig.disks[scene.victim]!;
  await waitFor('a worker to find its disk full', async () => {
    // Again and again, since every deleted shuffle gives some space back.
    disk.fill();
    const { health } = (await workerStatus(victimOf(scene))).stores[0]!;
    return health !== 'full' && `it is ${health}`;
  });
  await endure(scene);
  disk.free();
}

async function partition(scene: Scene): Promise<void> {
  const node = scene.rig.network!.nodes[scene.victim]!;
  node.cutOff();
  await endure(scene);
  node.reconnect();
}

export const FAULTS: readonly Fault[] = [
  { name: 'kill', run: kill },
  { name: 'kill-restart', run: killAndRestart },
  { name: 'sigterm', run: terminate },
  { name: 'sigstop', run: freeze },
  { name: 'decommission', run: decommission },
  { name: 'corrupt', run: corrupt },
  { name: 'disk-full', run: fillDisk, needs: ['disks'] },
  { name: 'partition', run: partition, needs: ['network'] },
  ...MASTER_FAULTS,
];
