import { FRAME_PREFIX_BYTES } from '#common/data/frame';
import type { Cluster, Machine } from './cluster.ts';
import type { Volume } from './world/volume.ts';

/** Strikes, and resolves once it has been undone. `lasting` is the wait in between. */
type Fault = (cluster: Cluster, machine: Machine, lasting: () => Promise<void>) => Promise<void>;

/** Starts a worker again as a supervisor would, perhaps killing it once more as it recovers. */
async function restart(cluster: Cluster, machine: Machine) {
  const { world } = cluster;
  if (world.dice.chance(0.3)) {
    cluster.startWorker(machine).catch(() => undefined);
    await world.sleep(world.dice.between(0, 60));
    machine.process.kill();
  }
  await cluster.startWorker(machine);
}

const crash =
  (damage?: (volume: Volume, cluster: Cluster) => void): Fault =>
  async (cluster, machine, lasting) => {
    machine.process.kill();
    for (const volume of machine.volumes) damage?.(volume, cluster);
    await lasting();
    await restart(cluster, machine);
  };

const cut =
  (between: (cluster: Cluster, machine: Machine) => [string, string?]): Fault =>
  async (cluster, machine, lasting) => {
    const heal = cluster.wires.cut(...between(cluster, machine));
    await lasting();
    heal();
  };

const onVolume =
  (change: Partial<Volume>): Fault =>
  async ({ world }, { volumes }, lasting) => {
    const volume = world.dice.pick(volumes);
    const before = Object.fromEntries(Object.entries(volume).filter(([key]) => key in change));
    Object.assign(volume, change);
    await lasting();
    Object.assign(volume, before);
  };

export const WORKER_FAULTS: Record<string, Fault> = {
  kill: crash(),
  'power loss': crash((volume, { world }) => volume.losePower(world.dice)),
  'disk replaced': crash((volume) => volume.wipe()),
  async 'clean stop'(cluster, machine, lasting) {
    await cluster.stopWorker(machine);
    await lasting();
    await restart(cluster, machine);
  },
  async freeze(_, { process }, lasting) {
    process.freeze();
    await lasting();
    process.thaw();
  },
  'cut off': cut((_, { host }) => [host]),
  'cut from the master': cut((_, { host }) => [host, 'master']),
  'cut from a client': cut((_, { host }) => [host, 'client-0']),
  'cut from a peer': cut(({ world, machines }, { host }) => [host, world.dice.pick(machines).host]),
  'disk full': onVolume({ capacityBytes: 0 }),
  'disk filled by another': onVolume({ outOfSpace: true }),
  'disk read-only': onVolume({ readOnly: true }),
  'disk vanished': onVolume({ vanished: true }),
  'disk hung': onVolume({ hung: true }),
  'disk slow': onVolume({ writeDelayMs: 12_000 }),
  async 'disk emptied'({ world }, { volumes }, lasting) {
    world.dice.pick(volumes).wipe();
    await lasting();
  },
  async 'bits flipped on disk'({ world }, { volumes }) {
    for (let count = 0; count < 6; count++) {
      world.dice.pick(volumes).flipBit(world.dice);
      await world.sleep(world.dice.between(0, 400));
    }
  },
  async decommission(cluster, { host, process }) {
    const replacement = cluster.addWorker();
    if (cluster.world.dice.chance(0.5)) await replacement;
    const { master } = cluster.client('operator');
    let worker = host;
    for (let done = false; !done && process.alive; await cluster.world.sleep(500)) {
      const reply = await master.call('Decommission', { worker }).catch(() => undefined);
      [worker, done] = [reply?.worker ?? worker, reply?.done ?? false];
    }
    await replacement;
    await cluster.world.until('the worker to exit', () => !process.alive);
  },
};

export const MASTER_FAULTS: Record<string, Fault> = {
  async 'master killed'(cluster, _, lasting) {
    cluster.masterProcess.kill();
    await lasting();
    await cluster.startMaster();
  },
  async 'master frozen'({ masterProcess }, _, lasting) {
    masterProcess.freeze();
    await lasting();
    masterProcess.thaw();
  },
  'master cut off': cut(() => ['master']),
};

export const NETWORK_FAULTS: Record<string, Fault> = {
  async resets({ world, wires }) {
    for (let count = 0; count < 12; count++) {
      if (wires.ends.size > 0) wires.reset(world.dice.pick([...wires.ends]));
      await world.sleep(world.dice.between(0, 200));
    }
  },
  /** Batches carry checksums end to end. The rest of a frame relies on TCP's. */
  async 'bits flipped on the wire'({ world, data }) {
    data.tap = (frame) => {
      const payloadAt = FRAME_PREFIX_BYTES + frame.readUInt32LE(8);
      if (payloadAt < frame.length && world.dice.chance(0.1))
        frame[world.dice.between(payloadAt, frame.length - 1)]! ^= 16;
    };
    await world.sleep(1500);
    data.tap = undefined;
  },
};
