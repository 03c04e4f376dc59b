import type { ShuffleHandle } from '#client/index';
import type { Cluster, Machine } from './cluster.ts';
import type { Bucket } from './world/bucket.ts';
import type { Volume } from './world/volume.ts';
import type { Process } from './world/world.ts';

/** The job that runs meanwhile. */
export interface Job {
  readonly handle: ShuffleHandle;
  readonly clients: readonly Process[];
}

/** Injects a fault, and resolves once it has been undone. `lasting` is the wait in between. */
type Fault = (cluster: Cluster, machine: Machine, lasting: () => Promise<void>, job: Job) => Promise<void>;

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
  async SIGTERM(cluster, machine, lasting) {
    await cluster.drainWorker(machine);
    await lasting();
    await restart(cluster, machine);
  },
  async 'gone for good'(cluster, machine, lasting) {
    await cluster.drainWorker(machine, 'FOR_GOOD');
    for (const volume of machine.volumes) volume.wipe();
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
  async 'cut one way from a peer'({ world, wires, machines }, { host }, lasting) {
    const heal = wires.cutOneWay(host, world.dice.pick(machines).host);
    await lasting();
    heal();
  },
  'out of descriptors': onVolume({ processFault: 'EMFILE' }),
  async 'disk not mounted at a restart'(cluster, machine, lasting) {
    const volume = cluster.world.dice.pick(machine.volumes);
    await cluster.stopWorker(machine);
    volume.unmounted = true;
    // A worker with no other disk does not start.
    const started = await cluster.startWorker(machine).then(
      () => true,
      () => false,
    );
    await lasting();
    volume.unmounted = false;
    if (!started) await cluster.startWorker(machine);
  },
  'disk full': onVolume({ full: true }),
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

/** All workers of the machine's host go at once, with their disks. */
export const loseHost: Fault = async (cluster, { host, site }, lasting, job) => {
  const lost = cluster.machines.filter(
    (one) => one.daemon && (one.host === host || (site.hostId && one.site.hostId === site.hostId)),
  );
  const pause = lasting();
  await Promise.all(lost.map((one) => WORKER_FAULTS['disk replaced']!(cluster, one, () => pause, job)));
};

/** With the tier on, every worker is told to stop, and an empty one comes in its place. */
export const replaceAll: Fault = async (cluster, _, lasting) => {
  const { dice } = cluster.world;
  const running = cluster.machines.filter(({ daemon }) => daemon);
  const pause = Promise.all(
    running.map(async (machine) => {
      await cluster.world.sleep(dice.pick([0, 0, 100, 600]));
      await cluster.drainWorker(machine, dice.pick(['STOPPING', 'FOR_GOOD'] as const));
      for (const volume of machine.volumes) volume.wipe();
    }),
  ).then(lasting);
  await Promise.all(running.map((machine) => pause.then(() => cluster.startWorker(machine))));
};

const onBucket =
  (change: Partial<Bucket>): Fault =>
  async ({ bucket }, _, lasting) => {
    const before = Object.fromEntries(Object.entries(bucket!).filter(([key]) => key in change));
    Object.assign(bucket!, change);
    await lasting();
    Object.assign(bucket!, before);
  };

export const BUCKET_FAULTS: Record<string, Fault> = {
  'store away': onBucket({ away: true }),
  'store hung': onBucket({ hung: true }),
  'store read-only': onBucket({ readOnly: true }),
  'store loses answers': onBucket({ lostAnswers: 0.5 }),
  'bits flipped from the store': onBucket({ flips: 0.03 }),
};

export const CLIENT_FAULTS: Record<string, Fault> = {
  /** For up to three minutes, which is longer than most deadlines. */
  async 'client paused'({ world }, _, __, { clients }) {
    const client = world.dice.pick(clients);
    client.freeze();
    await world.sleep(world.dice.pick([800, 12_000, 70_000, 180_000]));
    client.thaw();
  },
  async 'readers stalled'(cluster, _, lasting, { handle }) {
    const readers = Array.from({ length: 16 }, (_, index) => cluster.client(`stalled-${index}`));
    for (const { open, process } of readers) {
      const read = async () => {
        const shuffle = await open(handle);
        await shuffle
          .read({ from: 0, to: shuffle.partitions }, { follow: true })
          [Symbol.asyncIterator]()
          .next();
        process.freeze();
      };
      // What becomes of these readers does not matter, only what they do to the job.
      read().catch(() => undefined);
    }
    await lasting();
    for (const { process } of readers) process.kill();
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
  async 'bits flipped on the wire'({ world, data }) {
    data.tap = (frame) => {
      if (!world.dice.chance(0.1)) return;
      // Half of the flips are among the first bytes, where the prefix and the message are.
      const end = world.dice.chance(0.5) ? Math.min(frame.length, 100) : frame.length;
      frame[world.dice.between(0, end - 1)]! ^= 1 << world.dice.between(0, 7);
    };
    await world.sleep(1500);
    data.tap = undefined;
  },
};
