import assert from 'node:assert/strict';
import { type Shuffle, ShoalError } from '#client/index';
import type { Endpoint } from '#common/protocol/messages';
import { parseObjectName } from '#common/remote/object-names';
import type { Settings } from '#common/settings/keys';
import { Cluster, type Machine, type Site } from './cluster.ts';
import {
  BUCKET_FAULTS,
  CLIENT_FAULTS,
  type Job,
  loseHost,
  MASTER_FAULTS,
  NETWORK_FAULTS,
  replaceAll,
  WORKER_FAULTS,
} from './faults.ts';
import { makeOutput, type Output, readAndCheck, writeAll } from './job.ts';
import { Bucket } from './world/bucket.ts';
import { Drive } from './world/volume.ts';
import type { World } from './world/world.ts';

/**
 * - single: two copies, and one fault at a time with healing in between. No call may fail.
 * - storm: faults overlap, and there may be one copy. Calls may fail, but none may be wrong, and retries must end well.
 * - blackout: after `sync()`, every machine loses power at once. Nothing may be lost.
 */
export type Kind = 'single' | 'storm' | 'blackout';

export function kindOf(seed: number): Kind {
  return (['single', 'storm', 'single', 'storm', 'single', 'storm', 'single', 'blackout'] as const)[
    seed % 8
  ]!;
}

const FAULTS = {
  ...WORKER_FAULTS,
  ...MASTER_FAULTS,
  ...NETWORK_FAULTS,
  ...CLIENT_FAULTS,
  'host lost': loseHost,
};

const TIER_FAULTS = { ...BUCKET_FAULTS, 'all workers replaced': replaceAll };

/** Two or three workers, on at least two hosts. Those of one host share its disk. */
function sitesFor({ dice }: World): Site[] {
  const east = { hostId: 'east', drive: new Drive() };
  return dice.pick<Site[]>([
    [{}, {}],
    [{ drive: new Drive() }, {}],
    [{}, {}, {}],
    [east, east, { hostId: 'west' }],
    [east, east, { hostId: 'west' }],
    [{ rack: 'a' }, { rack: 'a' }, { rack: 'b' }],
  ]);
}

function settingsFor({ dice }: World, kind: Kind): Partial<Settings> {
  return {
    'push.data.replicate': kind === 'single' || dice.chance(0.6),
    'compression.codec': dice.pick(['none', 'lz4'] as const),
    'shuffle.writer.mode': dice.pick(['hash', 'sort', 'auto'] as const),
    'push.memory': dice.pick([8192, 32_768, 2 ** 20]),
    'push.data.maxReqsInFlight': dice.pick([1, 4, 32]),
    'merge.push.data.threshold': dice.pick([1024, 4096, 2 ** 20]),
    'rpc.io.numConnectionsPerPeer': dice.pick([1, 1, 2]),
    'worker.flush.queue.capacity': dice.pick([3, 6, 16]),
    'worker.flush.maxAge': dice.pick([500, 30_000]),
    'worker.location.maxSize': dice.pick([6000, 2 ** 30, 2 ** 30, 2 ** 30]),
    'worker.scrub.interval': dice.pick([2000, 600_000]),
    'worker.timeout': dice.pick([8000, 8000, 20_000, 120_000]),
  };
}

function isObject({ store }: Endpoint) {
  return parseObjectName(store) !== undefined;
}

interface RunOptions {
  /** How much of the log a failure shows. */
  readonly logLines?: number;
  readonly onlyFault?: string;
}

/** One seeded story. It throws if Shoal breaks a promise, and gives what happened otherwise. */
export async function runSeed(seed: number, { logLines = 40, onlyFault }: RunOptions = {}) {
  const kind = kindOf(seed);
  const cluster = new Cluster(seed, (world) => settingsFor(world, kind));
  const story = new Story(cluster, kind, onlyFault);
  try {
    await cluster.world.run(() => story.tell());
    const crash = cluster.log.find((line) => line.includes('a call failed'));
    assert.equal(crash, undefined);
  } catch (cause) {
    const tail = cluster.log.slice(-logLines).join('\n');
    throw new Error(
      `seed ${seed} (${kind}): ${String(cause)}\nReplay it with: npm run simulate -- --seed ${seed}\n${tail}`,
      { cause },
    );
  }
  return { events: cluster.world.events, log: cluster.log, faults: story.faults, reruns: story.reruns };
}

class Story {
  readonly faults: string[] = [];
  reruns = 0;
  readonly #cluster: Cluster;
  readonly #world: World;
  readonly #kind: Kind;
  readonly #onlyFault: string | undefined;
  readonly #injected = new Set<unknown>();
  #outputs: Output[] = [];
  #shuffles: Shuffle[] = [];
  #cast!: Job;

  constructor(cluster: Cluster, kind: Kind, onlyFault?: string) {
    this.#onlyFault = onlyFault;
    this.#cluster = cluster;
    this.#world = cluster.world;
    this.#kind = kind;
  }

  async tell() {
    const cluster = this.#cluster;
    const { dice } = this.#world;
    if (dice.chance(0.35))
      cluster.bucket = Object.assign(new Bucket(), { delayMs: dice.pick([2, 50, 1000]) });
    await cluster.start(sitesFor(this.#world), dice.pick([1, 1, 2]));
    cluster.wires.latencyMs = dice.pick([0.2, 4, 20]);
    cluster.storeDelayMs = dice.pick([1, 30]);
    for (const volume of cluster.machines.flatMap(({ volumes }) => volumes))
      volume.delayMs = dice.pick([1, 10, 300]);

    const partitions = dice.pick([1, 2, 3, 5, 12]);
    this.#outputs = Array.from({ length: dice.between(1, 4) }, () =>
      makeOutput(dice, partitions, dice.pick([0, 10, 40, 80])),
    );
    const clients = [cluster.client('client-0'), cluster.client('client-1')] as const;
    const application = await clients[0].connect({ ttlMs: 600_000 });
    const first = await application.createShuffle({ partitions, maps: this.#outputs.length });
    this.#shuffles = [first, await clients[1].open(first.handle)];
    this.#cast = { handle: first.handle, clients: clients.map(({ process }) => process) };

    await Promise.all([this.#job(), this.#kind === 'storm' ? this.#storm() : this.#oneFault(1500)]);
    if (this.#kind === 'single' && (cluster.bucket ?? dice.chance(0.5))) await this.#faultAfterHealing();
    if (this.#kind === 'blackout') await this.#blackout();
    await this.#job();

    await application.delete();
    await this.#world.until('pool, slots and files to be back to zero', () => this.#isClean(), 720_000);
  }

  /** A coordinator: it runs the pending maps beside their readers until a round succeeds. */
  async #job() {
    const { dice } = this.#world;
    for (let round = 0; ; round++) {
      try {
        const { pending } = await this.#shuffles[0]!.status();
        if (round > 0) this.reruns += pending.length;
        const speculative = pending.filter(() => dice.chance(0.3));
        const maps = Promise.allSettled([...pending, ...speculative].map((map) => this.#map(map)));
        if (round > 0 || dice.chance(0.5)) await maps;
        const reads = await Promise.allSettled(this.#shuffles.map((shuffle) => this.#read(shuffle)));
        const failures = [...(await maps), ...reads].flatMap((one) =>
          one.status === 'rejected' ? [one.reason as unknown] : [],
        );
        if (failures.length === 0) return;
        throw failures.find((error) => !this.#mayFailWith(error)) ?? failures[0];
      } catch (error) {
        if (!this.#mayFailWith(error) || round >= 12) throw error;
        this.#cluster.note(`the job failed, and is tried again: ${String(error)}`);
        await this.#world.sleep(5000);
      }
    }
  }

  #mayFailWith(error: unknown) {
    const strict = this.#kind === 'single' || this.faults.at(-1) === 'blackout';
    return !strict && error instanceof ShoalError && (error.retryable || error.code === 'DATA_LOST');
  }

  async #map(map: number) {
    const { dice } = this.#world;
    await using writer = dice.pick(this.#shuffles).writer(map);
    await this.#world.sleep(dice.between(0, 300));
    await writeAll(writer, this.#outputs[map]!, () =>
      dice.chance(0.2) ? this.#world.sleep(dice.between(0, 80)) : undefined,
    );
    await writer.commit();
  }

  async #read(shuffle: Shuffle) {
    const { dice } = this.#world;
    const slice = (limit: number) => {
      const from = dice.between(0, limit);
      return { from, to: dice.between(from, limit) };
    };
    const pause = () => (dice.chance(0.2) ? this.#world.sleep(dice.between(0, 60)) : undefined);
    const whole = shuffle === this.#shuffles[0];
    const part = whole ? {} : { partitions: slice(shuffle.partitions), maps: slice(this.#outputs.length) };
    await readAndCheck(shuffle, this.#outputs, {
      ...part,
      pause,
      waitMs: this.#kind === 'single' ? Infinity : 30_000,
    });
  }

  async #oneFault(withinMs: number) {
    const { dice } = this.#world;
    await this.#world.sleep(dice.between(0, withinMs));
    const name = this.#onlyFault ?? dice.pick(this.#choices());
    if (name in TIER_FAULTS && !this.#cluster.bucket) return;
    const machine = dice.pick(this.#cluster.machines.filter(({ daemon }) => daemon));
    const victims = this.#victimsOf(name, machine);
    if (victims.some((victim) => !victim || this.#injected.has(victim))) return;
    for (const victim of victims) this.#injected.add(victim);
    this.faults.push(name);
    this.#cluster.note(`FAULT ${name} ${victims.includes(machine) ? machine.host : ''}`);
    const lasting = () => this.#world.sleep(dice.pick([20, 800, 4000, 12_000, 30_000]));
    await { ...FAULTS, ...TIER_FAULTS }[name]!(this.#cluster, machine, lasting, this.#cast);
    this.#cluster.note(`UNDONE ${name}`);
    for (const victim of victims) this.#injected.delete(victim);
  }

  /** With the tier on, the first fault mostly moves data into it, and later ones often strike at it. */
  #choices(): string[] {
    const { dice } = this.#world;
    if (this.#cluster.bucket && dice.chance(this.faults.length === 0 ? 0.8 : 0.4))
      return this.faults.length === 0 ? ['all workers replaced', 'disk full'] : Object.keys(TIER_FAULTS);
    return dice.chance(0.25) ? ['kill', 'disk replaced', 'host lost'] : Object.keys(FAULTS);
  }

  /** Nothing is injected by two faults at once. */
  #victimsOf(fault: string, machine: Machine | undefined): unknown[] {
    if (fault in WORKER_FAULTS) return [machine];
    if (fault === 'all workers replaced') return [machine, ...this.#cluster.machines];
    if (fault !== 'host lost') return [fault in MASTER_FAULTS ? 'master' : fault];
    const hostId = machine?.site.hostId;
    return [machine, ...this.#cluster.machines.filter(({ site }) => hostId && site.hostId === hostId)];
  }

  #storm() {
    const { dice } = this.#world;
    return Promise.all(
      Array.from({ length: dice.between(2, 6) }, () => this.#oneFault(dice.pick([1500, 1500, 12_000]))),
    );
  }

  async #heal() {
    // Damage that no read has met is found by a verification, and the next heartbeat reports it.
    assert.deepEqual(await this.#shuffles[0]!.verify(), [], 'lost under one fault');
    await this.#world.sleep(2500);
    await this.#world.until('the cluster to heal', () => this.#cluster.healed(), 600_000, 500);
    await this.#checkSeparation();
  }

  /** In a healed cluster, the copies of a location share no host or rack, if it has two of them. */
  async #checkSeparation() {
    const cluster = this.#cluster;
    const { master } = cluster.client('observer');
    const { layout } = await master.call('OpenShuffle', { shuffle: this.#cast.handle.id });
    const running = cluster.machines.filter(({ daemon }) => daemon);
    for (const level of ['hostId', 'rack'] as const) {
      if (new Set(running.map(({ site, host }) => site[level] ?? host)).size < 2) continue;
      for (const { copies } of layout!.locations.filter((one) => !one.copies.some(isObject))) {
        const shared = copies[0]![level] !== '' && copies[0]![level] === copies[1]![level];
        assert.ok(!shared, `crowded: both copies of a location have the ${level} ${copies[0]![level]}`);
      }
    }
  }

  async #faultAfterHealing() {
    await this.#heal();
    await Promise.all([this.#oneFault(100), this.#job()]);
  }

  async #blackout() {
    const cluster = this.#cluster;
    // The first fault may have cost a lone copy, which is made good before the promise is tested.
    while ((await this.#shuffles[0]!.verify()).length > 0) await this.#job();
    await this.#shuffles[0]!.sync();
    this.faults.push('blackout');
    cluster.note('FAULT blackout');
    const machines = cluster.machines.filter(({ daemon }) => daemon);
    for (const process of [cluster.masterProcess, ...machines.map((one) => one.process)]) process.kill();
    for (const volume of machines.flatMap(({ volumes }) => volumes)) volume.losePower(this.#world.dice);
    await Promise.all([cluster.startMaster(), ...machines.map((machine) => cluster.startWorker(machine))]);
    assert.deepEqual((await this.#shuffles[0]!.status()).pending, [], 'lost after sync');
  }

  #isClean() {
    const cluster = this.#cluster;
    const running = cluster.machines.filter(({ daemon }) => daemon);
    return (
      running.every((machine) =>
        cluster.reports(machine).every(({ poolUsedBytes }) => poolUsedBytes === 0),
      ) &&
      cluster.machines.every(({ volumes }) =>
        volumes.every((volume) => volume.shuffleFiles().length === 0),
      ) &&
      (cluster.bucket?.keys().length ?? 0) === 0 &&
      cluster.master.status().workers.every(({ slotsUsed, copies }) => slotsUsed + copies === 0) &&
      [...cluster.stored.keys()].every((key) => key === '0-state' || key.startsWith('1-worker/'))
    );
  }
}
